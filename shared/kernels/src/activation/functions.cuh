// The activations. `forward` is f(x) and `backward` is dy · f'(x). None uses the special-function unit more than twice.
// The comparisons are PyTorch's, so that zero and NaN take the same side as they do there.
#pragma once

#include "special_unit.cuh"

struct Identity {
    __device__ float forward(float x) const { return x; }
    __device__ float backward(float, float dy) const { return dy; }
};

// fmaxf(x, 0) would hide a NaN.
struct Relu {
    __device__ float forward(float x) const { return x <= 0 ? 0 : x; }
    __device__ float backward(float x, float dy) const { return x <= 0 ? 0 : dy; }
};

struct LeakyRelu {
    float slope;
    __device__ float forward(float x) const { return x > 0 ? x : slope * x; }
    __device__ float backward(float x, float dy) const { return x > 0 ? dy : slope * dy; }
};

struct Sigmoid {
    __device__ float forward(float x) const { return sigmoid_base_2(LOG2_E * x); }
    __device__ float backward(float x, float dy) const { return dy * sigmoid_curve(x).slope; }
};

// tanh x = 2 sigmoid(2x) - 1, which gives the slope without the cancellation in 1 - tanh² x.
struct Tanh {
    __device__ float forward(float x) const { return fast_tanh(x); }
    __device__ float backward(float x, float dy) const { return dy * (4 * sigmoid_curve(2 * x).slope); }
};

struct Gelu {
    __device__ float forward(float x) const { return x * normal_curve(x).value; }
    __device__ float backward(float x, float dy) const {
        const Curve normal = normal_curve(x);
        return dy * (normal.value + x * normal.slope);
    }
};

// x (1 + tanh u) / 2 with u = √(2/π) (x + 0.044715 x³). That is x · sigmoid(2u), in which nothing cancels.
struct GeluTanh {
    static constexpr float LINEAR = 1.59576912f, CUBIC = 0.044715f * LINEAR;
    __device__ float forward(float x) const {
        return x * sigmoid_base_2(x * (LOG2_E * LINEAR + LOG2_E * CUBIC * (x * x)));
    }
    __device__ float backward(float x, float dy) const {
        const float square = fminf(x * x, 1e4f);  // The sigmoid is long since flat, and inf · 0 would be NaN.
        const Curve gate = sigmoid_curve(x * (LINEAR + CUBIC * square));
        return dy * (gate.value + x * gate.slope * (LINEAR + 3 * CUBIC * square));
    }
};

struct Swish {
    __device__ float forward(float x) const { return x * sigmoid_base_2(LOG2_E * x); }
    __device__ float backward(float x, float dy) const {
        const Curve gate = sigmoid_curve(x);
        return dy * (gate.value + x * gate.slope);
    }
};

// ln(1 + e^z) / β with z = βx. Written as max(z, 0) + ln(1 + e^-|z|), it cannot overflow.
struct Softplus {
    float beta, inverse_beta, threshold;
    __device__ float forward(float x) const {
        const float z = beta * x;
        const float smooth = fmaxf(z, 0) + fast_log1p(fast_exp2(-LOG2_E * fabsf(z)));
        return z > threshold ? x : smooth * inverse_beta;
    }
    __device__ float backward(float x, float dy) const {
        const float z = beta * x, slope = sigmoid_base_2(LOG2_E * z);
        return z > threshold ? dy : dy * slope;
    }
};
