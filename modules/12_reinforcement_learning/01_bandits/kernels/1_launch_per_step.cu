// A gambler's steps must come one after another, but the gamblers have nothing to do with each other. So a step of all
// of them is one launch, as it would be one line of NumPy.
//
// Launch: a thread for each testbed, once for each step. The gamblers start as zeros.

#include "bandit.cuh"

extern "C" __global__ void launch_per_step(Testbeds all, Gambler* gamblers, int step) {
    const int testbed = blockIdx.x * blockDim.x + threadIdx.x;
    if (testbed >= all.count) return;
    Gambler gambler = gamblers[testbed];
    gambler.play(all, testbed, step);
    gamblers[testbed] = gambler;
}
