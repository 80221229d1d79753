// A step of SGD, with momentum if MOMENTUM is 1.
//
// Launch: as update.cuh says.

#include "update.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    sgd(const Buffers all, const Switches switches, Scalar<float> gradient_scale, Scalar<float> learning_rate,
        float weight_decay, float momentum, bool is_nesterov) {
    const float rate = learning_rate.get();
    const auto rule = [=](float& weight, float gradient, float& velocity, float&, bool decays) {
        if (decays) gradient += weight_decay * weight;
        velocity = momentum * velocity + gradient;
        weight -= rate * (is_nesterov ? gradient + momentum * velocity : velocity);
    };
    update<MOMENTUM>(all, switches, gradient_scale.get(), rule);
}
