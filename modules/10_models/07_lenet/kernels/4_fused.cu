// A step of LeNet-5 in two kernels. All of one image's activations fit in shared memory, so a block can take an image
// forward and back without waiting for any other. Only the sum over the images needs a second kernel.
//
// Max-pooling keeps one of every four results of a convolution, and only those get a gradient. So the backward pass
// follows the winners, and does a quarter of the work that a convolution's own backward pass does.
//
// Launch: `fused` a block of THREADS for each image; `descend` a thread for each parameter.

#include "warp.cuh"

constexpr int THREADS = 512, WINDOW = 5, CLASSES = 10;

template <int IN, int OUT>
struct Convolution {
    float weights[OUT][IN][WINDOW][WINDOW], biases[OUT];
};

template <int IN, int OUT>
struct Dense {
    float weights[OUT][IN], biases[OUT];
};

struct Convolutions {
    Convolution<1, 6> first;
    Convolution<6, 16> second;
};

// The flat array of parameters.
struct LeNet {
    Convolutions convolutions;
    Dense<400, 120> fc1;
    Dense<120, 84> fc2;
    Dense<84, CLASSES> fc3;
};

// What one image adds to the gradient. For a dense layer that is its inputs times its outputs' gradients, and the two
// vectors are far smaller than their product.
struct Share {
    Convolutions convolutions;
    float x1[400], dy1[120], x2[120], dy2[84], x3[84], dy3[CLASSES];
};

// The result of a convolution, ReLU and a 2 x 2 max-pool on planes of SIDE x SIDE.
template <int PLANES, int SIDE>
struct Pooled {
    static constexpr int EDGE = (SIDE - WINDOW + 1) / 2, CELLS = EDGE * EDGE;
    float values[PLANES * CELLS], gradients[PLANES * CELLS];
    uchar2 winners[PLANES * CELLS];  // The corner of the window that gave each value.
};

// A thread takes a whole cell of the pool. Its four windows overlap, so it needs 36 inputs for 100 multiply-adds.
template <int IN, int OUT, int SIDE>
__device__ void convolve_and_pool(const Convolution<IN, OUT>& layer, const float* x, Pooled<OUT, SIDE>& y) {
    for (int i = threadIdx.x; i < OUT * y.CELLS; i += THREADS) {
        const int out = i / y.CELLS, top = i % y.CELLS / y.EDGE * 2, left = i % y.EDGE * 2;
        float sums[4] = {};
        for (int in = 0; in < IN; in++) {
            const float* corner = x + (in * SIDE + top) * SIDE + left;
#pragma unroll
            for (int tap = 0; tap < WINDOW * WINDOW; tap++) {
                const int down = tap / WINDOW, across = tap % WINDOW;
                const float weight = layer.weights[out][in][down][across];
#pragma unroll
                for (int k = 0; k < 4; k++) sums[k] += weight * corner[(down + k / 2) * SIDE + across + k % 2];
            }
        }
        float largest = sums[0];
        int winner = 0;
#pragma unroll
        for (int k = 1; k < 4; k++) {
            if (sums[k] > largest) largest = sums[k], winner = k;
        }
        y.values[i] = fmaxf(largest + layer.biases[out], 0);
        y.winners[i] = make_uchar2(left + winner % 2, top + winner / 2);
    }
}

// A warp takes an output, so that its lanes read neighbouring weights.
template <int IN, int OUT>
__device__ void dense(const Dense<IN, OUT>& layer, const float* x, float* y, bool relu) {
    const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll 2
    for (int out = threadIdx.x / WARP_SIZE; out < OUT; out += THREADS / WARP_SIZE) {
        float sum = 0;
#pragma unroll
        for (int first = 0; first < IN; first += WARP_SIZE) {
            if (first + lane < IN) sum += layer.weights[out][first + lane] * x[first + lane];
        }
        sum = warp_sum(sum) + layer.biases[out];
        if (lane == 0) y[out] = relu ? fmaxf(sum, 0) : sum;
    }
}

// The other way a thread takes an input, and neighbours again read neighbours. x came out of a ReLU.
template <int IN, int OUT>
__device__ void dense_backward(const Dense<IN, OUT>& layer, const float* x, const float* dy, float* dx) {
    if (threadIdx.x >= IN) return;
    float sum = 0;
#pragma unroll 24
    for (int out = 0; out < OUT; out++) sum += layer.weights[out][threadIdx.x] * dy[out];
    dx[threadIdx.x] = x[threadIdx.x] > 0 ? sum : 0;
}

// An input lies in the windows of at most 3 x 3 cells of each plane, and in those only if the winner's window covers
// it.
template <int IN, int OUT, int SIDE>
__device__ void convolution_backward(const Convolution<IN, OUT>& layer, const float* x, const Pooled<OUT, SIDE>& y,
                                     float* dx) {
    for (int i = threadIdx.x; i < IN * SIDE * SIDE; i += THREADS) {
        const int in = i / (SIDE * SIDE), row = i / SIDE % SIDE, column = i % SIDE;
        float sum = 0;
        for (int cell_row = max(row / 2 - 2, 0); cell_row <= min(row / 2, y.EDGE - 1); cell_row++) {
            for (int cell_column = max(column / 2 - 2, 0); cell_column <= min(column / 2, y.EDGE - 1); cell_column++) {
#pragma unroll 8
                for (int out = 0; out < OUT; out++) {
                    const int cell = out * y.CELLS + cell_row * y.EDGE + cell_column;
                    const unsigned down = row - y.winners[cell].y, across = column - y.winners[cell].x;
                    if (down < WINDOW && across < WINDOW)
                        sum += y.gradients[cell] * layer.weights[out][in][down][across];
                }
            }
        }
        dx[i] = x[i] > 0 ? sum : 0;
    }
}

// A thread for each weight. Those of the first tap of each output plane also sum its bias's gradient.
template <int IN, int OUT, int SIDE>
__device__ void convolution_gradient(const float* x, const Pooled<OUT, SIDE>& y, Convolution<IN, OUT>& gradient) {
    constexpr int TAPS = IN * WINDOW * WINDOW;
    for (int i = threadIdx.x; i < OUT * TAPS; i += THREADS) {
        const int out = i / TAPS, in = i % TAPS / (WINDOW * WINDOW), down = i / WINDOW % WINDOW, across = i % WINDOW;
        float sum = 0, bias = 0;
#pragma unroll 7
        for (int cell = out * y.CELLS; cell < (out + 1) * y.CELLS; cell++) {
            sum += y.gradients[cell] * x[(in * SIDE + y.winners[cell].y + down) * SIDE + y.winners[cell].x + across];
            bias += y.gradients[cell];
        }
        gradient.weights[out][in][down][across] = sum;
        if (i % TAPS == 0) gradient.biases[out] = bias;
    }
}

__device__ void copy(float* to, const float* from, int count) {
    for (int i = threadIdx.x; i < count; i += THREADS) to[i] = from[i];
}

extern "C" __global__ void __launch_bounds__(THREADS)
    fused(const float* images, const int* labels, const LeNet* net, float* losses, Share* shares) {
    __shared__ Convolutions filters;
    __shared__ float padded[32 * 32], hidden1[120], dhidden1[120], hidden2[84], dhidden2[84], dscores[CLASSES];
    __shared__ Pooled<6, 32> pooled1;
    __shared__ Pooled<16, 14> pooled2;

    copy(reinterpret_cast<float*>(&filters), reinterpret_cast<const float*>(net), sizeof filters / sizeof(float));
    for (int i = threadIdx.x; i < 32 * 32; i += THREADS) {
        const unsigned y = i / 32 - 2, x = i % 32 - 2;
        padded[i] = y < 28 && x < 28 ? images[(blockIdx.x * 28 + y) * 28 + x] : 0;
    }
    // From here on, each barrier ends a layer that the next one reads.
    __syncthreads();
    convolve_and_pool(filters.first, padded, pooled1);
    __syncthreads();
    convolve_and_pool(filters.second, pooled1.values, pooled2);
    __syncthreads();
    dense(net->fc1, pooled2.values, hidden1, true);
    __syncthreads();
    dense(net->fc2, hidden1, hidden2, true);
    __syncthreads();
    dense(net->fc3, hidden2, dscores, false);
    __syncthreads();
    if (threadIdx.x < WARP_SIZE) {
        // Softmax and the loss, with a lane for each class. The scores become their gradient.
        const int c = threadIdx.x, label = labels[blockIdx.x];
        float score = c < CLASSES ? dscores[c] : -3e38f;
        score -= warp_max(score);
        const float total = warp_sum(expf(score));
        if (c == label) losses[blockIdx.x] = logf(total) - score;
        if (c < CLASSES) dscores[c] = (expf(score) / total - (c == label)) / gridDim.x;
    }
    __syncthreads();
    dense_backward(net->fc3, hidden2, dscores, dhidden2);
    __syncthreads();
    dense_backward(net->fc2, hidden1, dhidden2, dhidden1);
    __syncthreads();
    dense_backward(net->fc1, pooled2.values, dhidden1, pooled2.gradients);
    __syncthreads();
    convolution_backward(filters.second, pooled1.values, pooled2, pooled1.gradients);
    __syncthreads();

    Share& share = shares[blockIdx.x];
    convolution_gradient(padded, pooled1, share.convolutions.first);
    convolution_gradient(pooled1.values, pooled2, share.convolutions.second);
    copy(share.x1, pooled2.values, 400), copy(share.dy1, dhidden1, 120);
    copy(share.x2, hidden1, 120), copy(share.dy2, dhidden2, 84);
    copy(share.x3, hidden2, 84), copy(share.dy3, dscores, CLASSES);
}

// The two elements of the first image's share whose product is a parameter's gradient. For some, x is null: it is 1.
struct Factors {
    const float *x, *dy;
};

// If parameter `i` is of this dense layer, finds its factors. In any case counts `i` on from the next layer.
template <int IN, int OUT>
__device__ void look_in(int& i, const float (&x)[IN], const float (&dy)[OUT], Factors& factors) {
    if (i >= 0 && i < OUT * IN) factors = {&x[i % IN], &dy[i / IN]};
    i -= OUT * IN;
    if (i >= 0 && i < OUT) factors = {nullptr, &dy[i]};
    i -= OUT;
}

// Sums the images' shares in their order, so the result repeats, and takes the step of SGD.
extern "C" __global__ void descend(const Share* shares, int images, const float* learning_rate, float momentum,
                                   float* velocity, float* weights) {
    constexpr size_t SHARE = sizeof(Share) / sizeof(float);
    const int parameter = blockIdx.x * blockDim.x + threadIdx.x;
    if (parameter >= sizeof(LeNet) / sizeof(float)) return;
    Factors factors{nullptr, reinterpret_cast<const float*>(shares) + parameter};
    int i = parameter - int(sizeof(Convolutions) / sizeof(float));
    look_in(i, shares->x1, shares->dy1, factors);
    look_in(i, shares->x2, shares->dy2, factors);
    look_in(i, shares->x3, shares->dy3, factors);

    float gradient = 0;
#pragma unroll 16
    for (int image = 0; image < images; image++) {
        gradient += (factors.x ? factors.x[image * SHARE] : 1) * factors.dy[image * SHARE];
    }
    velocity[parameter] = momentum * velocity[parameter] + gradient;
    weights[parameter] -= *learning_rate * velocity[parameter];
}
