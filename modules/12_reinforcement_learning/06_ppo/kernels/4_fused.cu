// The network is 19 KB, so each block can hold all of it. Then a whole rollout is one launch, and no activation ever
// goes to global memory. Every launch has blocks of THREADS, and the first two have a Network as their shared memory.

#include "length.cuh"
#include "tile_network.cuh"
#include "warp.cuh"

constexpr int ACTING = 16, LEARNING = 64, PARAMETERS = Network<1>::PARAMETERS;

// Launch: a block for each ACTING environments.
extern "C" __global__ void __launch_bounds__(THREADS) roll_out(Rollout rollout, const float* weights) {
    Network<ACTING>& network = Network<ACTING>::load(weights);
    const int environment = blockIdx.x * ACTING + threadIdx.x;
    const bool plays = threadIdx.x < ACTING && environment < rollout.environments;
    Episode episode = plays ? rollout.episodes[environment] : Episode{};
    for (int t = 0; t <= rollout.horizon; t++) {
        network.forward(episode);
        if (plays) act(rollout, environment, t, episode, network.outputs[threadIdx.x]);
    }
    if (plays) rollout.episodes[environment] = episode;
}

// Each block writes its own part of the gradient of `count` steps. Launch: a block for each LEARNING steps, or fewer.
extern "C" __global__ void __launch_bounds__(THREADS)
    find_gradient(Rollout rollout, int first, int count, const float* weights, float* parts) {
    Network<LEARNING>& network = Network<LEARNING>::load(weights);
    for (int tile = blockIdx.x; tile * LEARNING < count; tile += gridDim.x) {
        const int row = tile * LEARNING + threadIdx.x;
        const bool has_step = threadIdx.x < LEARNING && row < count;
        network.forward(has_step ? rollout.steps[first + row].episode : Episode{});
        if (has_step) {
            learn(rollout, first + row, network.outputs[threadIdx.x], network.outputs[threadIdx.x], 1.0f / count);
        } else if (threadIdx.x < LEARNING) {
            for (float& gradient : network.outputs[threadIdx.x]) gradient = 0;
        }
        network.backward(parts + blockIdx.x * PARAMETERS, tile != blockIdx.x);
    }
}

// Eight threads share a parameter. Launch: a block for each THREADS / 8 parameters.
extern "C" __global__ void add_up(const float* parts, int count, float* gradient) {
    const int parameter = (blockIdx.x * THREADS + threadIdx.x) / 8;
    float sum = 0;
#pragma unroll 8
    for (int part = threadIdx.x % 8; part < count; part += 8)
        sum += parts[part * PARAMETERS + min(parameter, PARAMETERS - 1)];
    for (int distance = 4; distance != 0; distance /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (threadIdx.x % 8 == 0 && parameter < PARAMETERS) gradient[parameter] = sum;
}

// Adam, on a gradient clipped to `most`. Every block works out its norm, which is quicker than one more launch. This is
// update `number` of each iteration's `updates`. Launch: a thread for each parameter.
extern "C" __global__ void adam(Rollout rollout, const float* __restrict__ gradient, float most, const float* rate,
                                int number, int updates, float* weights, float* means, float* squares) {
    const float scale = fminf(1, most / (length_of<PARAMETERS, THREADS>(gradient) + 1e-6f));
    const int i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= PARAMETERS) return;
    const float slope = scale * gradient[i], age = *rollout.iterations * updates + number + 1;
    const float mean = means[i] += 0.1f * (slope - means[i]),
                square = squares[i] += 0.001f * (slope * slope - squares[i]);
    weights[i] -= *rate * mean / (1 - powf(0.9f, age)) / (sqrtf(square / -expm1f(age * log1pf(-0.001f))) + 1e-5f);
}
