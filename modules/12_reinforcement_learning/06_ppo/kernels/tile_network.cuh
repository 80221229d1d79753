// A whole network in a block's shared memory, with a tile of ROWS rows going through it.
#pragma once

#include "ppo.cuh"

constexpr int HIDDEN = 64, THREADS = 256;

// The block computes put(i, j, the sum over k of a(i, k) * b(k, j)). Its threads are a square of 16 x 16, and each
// keeps every 16th row and column in registers.
template <int M, int N, int DEPTH, class A, class B, class Put>
__device__ void product(A a, B b, Put put) {
    constexpr int DOWN = (M + 15) / 16, ACROSS = (N + 15) / 16;
    const int y = threadIdx.x / 16, x = threadIdx.x % 16;
    if (y < M && x < N) {
        float sums[DOWN][ACROSS] = {};
#pragma unroll 8
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int at = 0; at < DOWN * ACROSS; at++) {
                const int i = at / ACROSS, j = at % ACROSS;
                sums[i][j] = fmaf(a(min(y + 16 * i, M - 1), k), b(k, min(x + 16 * j, N - 1)), sums[i][j]);
            }
        }
#pragma unroll
        for (int at = 0; at < DOWN * ACROSS; at++) {
            const int i = at / ACROSS, j = at % ACROSS;
            if (y + 16 * i < M && x + 16 * j < N) put(y + 16 * i, x + 16 * j, sums[i][j]);
        }
    }
    __syncthreads();  // The result is whole, and the factors are free to change.
}

// Its input has a last column of ones, which makes the biases the last row of its weights. That also gives the rows an
// odd length, which spreads a column over the banks.
template <int ROWS, int IN, int OUT>
struct Layer {
    static constexpr int PARAMETERS = (IN + 1) * OUT;
    float input[ROWS][IN + 1], weights[IN + 1][OUT + 1];

    __device__ void load(const float* flat) {
#pragma unroll 16
        for (int i = threadIdx.x; i < PARAMETERS; i += THREADS) weights[i / OUT][i % OUT] = flat[i];
        if (threadIdx.x < ROWS) input[threadIdx.x][IN] = 1;
    }

    template <class Put>
    __device__ void forward(Put put) {
        product<ROWS, OUT, IN + 1>([&](int row, int k) { return input[row][k]; },
                                   [&](int k, int j) { return weights[k][j]; }, put);
    }

    // Writes or adds to the gradient of the weights.
    template <int PITCH>
    __device__ void to_weights(const float (&dy)[ROWS][PITCH], float* gradient, bool adds) {
        product<IN + 1, OUT, ROWS>(
            [&](int i, int row) { return input[row][i]; }, [&](int row, int j) { return dy[row][j]; },
            [&](int i, int j, float sum) { gradient[i * OUT + j] = adds ? gradient[i * OUT + j] + sum : sum; });
    }

    // Replaces the input, which is a tanh, by the gradient of what went into that.
    template <int PITCH>
    __device__ void to_input(const float (&dy)[ROWS][PITCH]) {
        product<ROWS, IN, OUT>(
            [&](int row, int k) { return dy[row][k]; }, [&](int k, int i) { return weights[i][k]; },
            [&](int row, int i, float sum) { input[row][i] = sum * (1 - input[row][i] * input[row][i]); });
    }
};

template <int ROWS>
struct Network {
    Layer<ROWS, OBSERVED, HIDDEN> first;
    Layer<ROWS, HIDDEN, HIDDEN> second;
    Layer<ROWS, HIDDEN, OUTPUTS> last;
    float outputs[ROWS][OUTPUTS];

    static constexpr int SECOND = decltype(first)::PARAMETERS, LAST = SECOND + decltype(second)::PARAMETERS;
    static constexpr int PARAMETERS = LAST + decltype(last)::PARAMETERS;

    __device__ static Network& load(const float* weights) {
        extern __shared__ float memory[];
        Network& network = *reinterpret_cast<Network*>(memory);
        network.first.load(weights), network.second.load(weights + SECOND), network.last.load(weights + LAST);
        return network;
    }

    // Each of the first ROWS threads brings an episode, and finds its row of `outputs` afterwards.
    __device__ void forward(const Episode& episode) {
        if (threadIdx.x < ROWS) {
            for (int i = 0; i < OBSERVED; i++) first.input[threadIdx.x][i] = episode.game.observe(i);
        }
        __syncthreads();  // The inputs are there, and the weights.
        first.forward([&](int row, int j, float sum) { second.input[row][j] = tanhf(sum); });
        second.forward([&](int row, int j, float sum) { last.input[row][j] = tanhf(sum); });
        last.forward([&](int row, int j, float sum) { outputs[row][j] = sum; });
    }

    // `outputs` now holds their gradient.
    __device__ void backward(float* gradient, bool adds) {
        __syncthreads();  // That is whole.
        last.to_weights(outputs, gradient + LAST, adds), last.to_input(outputs);
        second.to_weights(last.input, gradient + SECOND, adds), second.to_input(last.input);
        first.to_weights(second.input, gradient, adds);
    }
};
