// The two ends of a step. The images stay on the device, and a counter there says which step it is. So a step needs
// nothing from the host, and one graph serves for all of them.

#include "warp.cuh"

constexpr int SIDE = 28, PIXELS = SIDE * SIDE;

// What the host has planned for an epoch: for each place an image and random bits, and for each step a learning rate.
struct Plan {
    const int* order;
    const unsigned* draws;
    const float* rates;
};

struct Batch {
    float* images;
    int* labels;
    unsigned* draws;
    float* learning_rate;
};

// Makes this step's batch. Each image is scaled to 0..1, and moved at random by up to `shift` pixels each way.
// Launch: a block for each image of the batch.
extern "C" __global__ void feed(const unsigned char* pixels, const unsigned char* labels, Plan plan, const int* step,
                                int shift, Batch batch) {
    const size_t place = size_t(*step) * gridDim.x + blockIdx.x, image = plan.order[place];
    const unsigned draw = plan.draws[place], choices = 2 * shift + 1;
    const int down = int(draw % choices) - shift, across = int(draw / choices % choices) - shift;
    for (int pixel = threadIdx.x; pixel < PIXELS; pixel += blockDim.x) {
        // Above or left of the image, these wrap round to large numbers.
        const unsigned y = pixel / SIDE - down, x = pixel % SIDE - across;
        const float value = y < SIDE && x < SIDE ? pixels[image * PIXELS + y * SIDE + x] : 0;
        batch.images[blockIdx.x * PIXELS + pixel] = value * (1.0f / 255);
    }
    if (threadIdx.x == 0) batch.labels[blockIdx.x] = labels[image], batch.draws[blockIdx.x] = draw;
    if (threadIdx.x == 0 && blockIdx.x == 0) *batch.learning_rate = plan.rates[*step];
}

// Notes the step's mean loss, and counts the step. Launch: one warp.
extern "C" __global__ void record(const float* losses, int count, int* step, float* loss_of_step) {
    float sum = 0;
    for (int image = threadIdx.x; image < count; image += WARP_SIZE) sum += losses[image];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) loss_of_step[(*step)++] = sum / count;
}
