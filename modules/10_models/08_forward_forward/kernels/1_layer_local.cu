// What the forward-forward rule needs beside a matmul and a norm. Each image makes two rows of a batch: first all the
// images with one label written into them, and then all of them with another.

#include "warp.cuh"

constexpr int PIXELS = 28 * 28, CLASSES = 10;
// Brighter than any pixel, so that one among a hundred is noticed sooner.
constexpr float LIT = 5;

// Writes a label over an image's first ten pixels, which are background: one of them is lit. In training, the first
// label is the right one, and the second is a wrong one at random. With no `labels` they are `guess` and the next.
// Launch: a block for each image, twice.
extern "C" __global__ void write_labels(const float* images, const int* labels, const unsigned* draws, int guess,
                                        float* rows) {
    const int image = blockIdx.x, is_second = blockIdx.y;
    int label = guess + is_second;
    if (labels) label = (labels[image] + (is_second ? 1 + (draws[image] >> 16) % (CLASSES - 1) : 0)) % CLASSES;
    float* row = rows + size_t(is_second * gridDim.x + image) * PIXELS;
    for (int pixel = threadIdx.x; pixel < PIXELS; pixel += blockDim.x) {
        row[pixel] = pixel < CLASSES ? LIT * (pixel == label) : images[image * PIXELS + pixel];
    }
}

// The mean square of a row's activations.
__device__ float goodness(const float* row, int width) {
    float sum = 0;
    for (int unit = threadIdx.x; unit < width; unit += blockDim.x) sum += row[unit] * row[unit];
    return block_sum(sum) / width;
}

// A layer's whole lesson: goodness should be above the threshold with the right label, and below it with a wrong one.
// The loss is that of logistic regression. Writes the gradient at the input of the layer's ReLU, and adds to `losses`.
// `from_above` is null, unless the next layer sends a gradient back. Launch: a block for each image.
extern "C" __global__ void layer_local(const float* activations, int width, float threshold, float sharpness,
                                       const float* from_above, float* gradients, float* losses) {
    for (int is_wrong = 0; is_wrong < 2; is_wrong++) {
        const size_t start = size_t(is_wrong * gridDim.x + blockIdx.x) * width;
        const float slope = is_wrong ? sharpness : -sharpness;
        // Positive on the bad side of the threshold. The loss is ln(1 + e^error), written so that it cannot overflow.
        const float error = slope * (goodness(activations + start, width) - threshold);
        if (threadIdx.x == 0) losses[blockIdx.x] += fmaxf(error, 0) + log1pf(expf(-fabsf(error)));

        const float dgoodness = slope / (1 + expf(-error)) / gridDim.x;
        for (size_t at = start + threadIdx.x; at < start + width; at += blockDim.x) {
            const float own = dgoodness * 2 * activations[at] / width;
            gradients[at] = from_above && activations[at] > 0 ? own + from_above[at] : own;
        }
    }
}

// Adds a layer's goodness to the scores of the two labels that are being tried. Launch: a block for each image, twice.
extern "C" __global__ void vote(const float* activations, int width, int guess, float* scores) {
    const float own = goodness(activations + size_t(blockIdx.y * gridDim.x + blockIdx.x) * width, width);
    if (threadIdx.x == 0) scores[blockIdx.x * CLASSES + guess + blockIdx.y] += own;
}
