// No thread needs another's result, so nothing has to end between steps. The loop moves into the kernel, and the
// gambler stays in registers for its whole life.
//
// Launch: a thread for each testbed.

#include "bandit.cuh"

extern "C" __global__ void one_launch(Testbeds all, Gambler* gamblers) {
    const int testbed = blockIdx.x * blockDim.x + threadIdx.x;
    if (testbed >= all.count) return;
    Gambler gambler{};
    for (int step = 0; step < all.steps; step++) gambler.play(all, testbed, step);
    gamblers[testbed] = gambler;
}
