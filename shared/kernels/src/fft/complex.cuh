// Complex numbers as float2: x is the real part, y the imaginary one.
#pragma once

__device__ __forceinline__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }

__device__ __forceinline__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }

__device__ __forceinline__ float2 operator*(float2 a, float2 b) {
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

constexpr float FORWARD = -1.0f;  // The sign of the exponent. The inverse transform has +1.

// exp(direction * 2 pi i * k / n). sincospif takes its angle in half turns, which is exact when n is a power of two.
__device__ __forceinline__ float2 twiddle(unsigned k, unsigned n, float direction) {
    float2 w;
    sincospif(k * (2.0f * direction / n), &w.y, &w.x);
    return w;
}
