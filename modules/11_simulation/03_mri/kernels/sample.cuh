// A scanner measures the image's Fourier transform at points k of its choosing. The adjoint, F^H d, adds up a wave for
// each sample: image(x) = the sum of d * e^(2 pi i k . x). Pixels are counted from the middle one.
#pragma once

constexpr float TWO_PI = 6.2831853f;

struct __align__(16) Sample {
    float kx, ky;  // In cycles for each pixel, from -1/2 to 1/2.
    float re, im;
};

// A pixel's place, times 2 pi.
__device__ float2 place_of(int pixel, int side) {
    return {TWO_PI * (pixel % side - side / 2), TWO_PI * (pixel / side - side / 2)};
}

__device__ float phase(Sample sample, float2 place) { return sample.kx * place.x + sample.ky * place.y; }

__device__ void add_wave(float2& sum, Sample sample, float sine, float cosine) {
    sum.x = fmaf(sample.re, cosine, fmaf(-sample.im, sine, sum.x));
    sum.y = fmaf(sample.im, cosine, fmaf(sample.re, sine, sum.y));
}
