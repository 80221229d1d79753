// The two kernels that PPO needs beside a network on the library, whose rows of OUTPUTS they read.

#include "ppo.cuh"

// Step t of `count` environments. Launch: a thread for each.
extern "C" __global__ void take_step(Rollout rollout, int first, int count, int t, const float* outputs) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < count) act(rollout, first + row, t, rollout.episodes[first + row], outputs + row * OUTPUTS);
}

// The mean loss of `count` steps. Launch: a thread for each.
extern "C" __global__ void find_loss(Rollout rollout, int first, int count, const float* outputs, float* d_outputs) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < count) learn(rollout, first + row, outputs + row * OUTPUTS, d_outputs + row * OUTPUTS, 1.0f / count);
}
