// A step of AdamW: Adam, with the weight decay applied to the weight itself and not through its gradient.
//
// Launch: as update.cuh says.

#include "update.cuh"

// Of a running mean, which keeps `beta` of its value at each step.
struct Averaging {
    float beta, log_beta;

    // 1 - beta^steps: the share of the mean that is not its initial zero. expm1f keeps its digits when that is tiny.
    __device__ float filled_after(float steps) const { return -expm1f(steps * log_beta); }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    adamw(const Buffers all, const Switches switches, Scalar<float> gradient_scale, Scalar<float> learning_rate,
          float weight_decay, Scalar<unsigned long long> step, Averaging first, Averaging second, float epsilon) {
    const float rate = learning_rate.get(), steps = fmaxf(step.get(), 1.0f);
    const float step_size = rate / first.filled_after(steps), unbias = rsqrtf(second.filled_after(steps));
    const auto rule = [=](float& weight, float gradient, float& mean, float& mean_square, bool decays) {
        if (decays) weight -= rate * weight_decay * weight;
        mean = first.beta * mean + (1.0f - first.beta) * gradient;
        mean_square = second.beta * mean_square + (1.0f - second.beta) * gradient * gradient;
        weight -= step_size * mean / (sqrtf(mean_square) * unbias + epsilon);
    };
    update<2>(all, switches, gradient_scale.get(), rule);
}
