// Had the samples lain on a grid, the sum would be an FFT. Gridding puts them on one: each is smeared over the WIDTH x
// WIDTH nearest points, with a smooth bump. The grid is twice as fine as the image needs, which keeps the bump's
// aliases out of it. Smearing in k multiplies the image by the bump's own transform, so that is divided out.
//
// The same steps backwards give F: samples from an image. Between its two passes the FFT transposes the grid.

#include "sample.cuh"

// With these, the result has about five right digits (Barnett, Magland and af Klinteberg, 2019).
constexpr int WIDTH = 6;
constexpr float SHARPNESS = 2.3f * WIDTH;

// One of the WIDTH points near k along an axis of the grid, which wraps round.
struct Tap {
    int index;
    float weight;

    __device__ Tap(float k, int tap, int fine) {
        const int point = int(ceilf(k * fine - WIDTH / 2)) + tap;
        const float distance = fmaf(k, fine, -point) / (WIDTH / 2);
        index = (point + WIDTH * fine) % fine;
        weight = expf(SHARPNESS * (sqrtf(fmaxf(1 - distance * distance, 0)) - 1));
    }
};

// Launch: a thread for each tap of each sample. The grid starts as zeros.
extern "C" __global__ void gridding(const Sample* samples, int count, float2* grid, int fine) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x, i = thread / (WIDTH * WIDTH);
    if (i >= count) return;
    const Sample sample = samples[i];
    const Tap x(sample.kx, thread % WIDTH, fine), y(sample.ky, thread / WIDTH % WIDTH, fine);
    float2& point = grid[y.index * fine + x.index];
    atomicAdd(&point.x, x.weight * y.weight * sample.re), atomicAdd(&point.y, x.weight * y.weight * sample.im);
}

// The other way is a gather. Each result is multiplied by its sample's weight. Launch: a thread for each sample.
extern "C" __global__ void interpolate(const float2* grid, int fine, const float* weights, const Sample* samples,
                                       int count, Sample* results) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const Sample sample = samples[i];
    float2 sum{};
#pragma unroll
    for (int tap = 0; tap < WIDTH * WIDTH; tap++) {
        const Tap x(sample.kx, tap % WIDTH, fine), y(sample.ky, tap / WIDTH, fine);
        const float2 point = grid[y.index * fine + x.index];
        sum.x += x.weight * y.weight * point.x, sum.y += x.weight * y.weight * point.y;
    }
    results[i] = {sample.kx, sample.ky, weights[i] * sum.x, weights[i] * sum.y};
}

// Copies between the image and its place in the transformed grid, and divides by the bump's transform.
// Launch: a thread for each pixel.
extern "C" __global__ void correct(const float* corrections, float2* image, int side, float2* grid, int into_grid) {
    const int pixel = blockIdx.x * blockDim.x + threadIdx.x, x = pixel % side, y = pixel / side, fine = 2 * side;
    if (y >= side) return;
    float2& point = grid[(x - side / 2 + fine) % fine * fine + (y - side / 2 + fine) % fine];
    const float2 value = into_grid ? image[pixel] : point;
    const float factor = corrections[x] * corrections[y];
    (into_grid ? point : image[pixel]) = {factor * value.x, factor * value.y};
}
