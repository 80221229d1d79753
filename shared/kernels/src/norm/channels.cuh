// BatchNorm's view of an array: [batch][channels][plane], where a plane is H * W elements, or a single one.
#pragma once

#include "block_tree.cuh"
#include "moments.cuh"

struct Shape {
    size_t batch;
    int channels, plane;

    __device__ size_t per_channel() const { return batch * plane; }
};

// y = (x - mean) * factor + bias. Folding the mean into the bias would save an addition, and cancel as E[x]^2 does.
struct ChannelMap {
    float mean, factor, bias;

    __device__ ChannelMap(Statistics own, const Float* weight, const Float* bias, int channel, float epsilon)
        : mean(own.mean),
          factor(own.scale(epsilon) * element_or(weight, channel, 1)),
          bias(element_or(bias, channel, 0)) {}

    __device__ float operator()(float x) const { return (x - mean) * factor + bias; }
};

// Saves a channel's statistics, and moves the running ones (if any) towards them. As in PyTorch, the running variance
// is the unbiased one.
__device__ __forceinline__ void record(Moments all, float* saved, float* running, float momentum, int channel,
                                       int channels) {
    const Statistics own = all.statistics();
    own.save(saved, channel, channels);
    if (!running) return;
    const Statistics old = Statistics::load(running, channel, channels);
    const float mean = (1 - momentum) * old.mean + momentum * own.mean;
    const float variance = (1 - momentum) * old.variance + momentum * (all.squares / (all.count - 1));
    Statistics{mean, variance}.save(running, channel, channels);
}
