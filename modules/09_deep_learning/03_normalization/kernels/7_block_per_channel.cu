// BatchNorm is the same arithmetic over other groups: a channel's elements lie in every image of the batch. This is the
// `welford` rung with that change. But there may be far fewer channels than the GPU has room for blocks, and without
// planes, neighbouring threads read elements that are a whole row apart.
//
// Launch: a block of THREADS for each channel.

#include "channels.cuh"

extern "C" __global__ void block_per_channel(const Float* x, Float* y, const Float* weight, const Float* bias,
                                             float* saved, float* running, Shape shape, float epsilon, float momentum) {
    const int channel = blockIdx.x;
    const auto place = [=](size_t i) {
        return (i / shape.plane * shape.channels + channel) * shape.plane + i % shape.plane;
    };

    Moments own{};
    for (size_t i = threadIdx.x; i < shape.per_channel(); i += THREADS) own.add(to_float(x[place(i)]));
    const Moments all = add_over_block<THREADS>(own);
    if (threadIdx.x == 0) record(all, saved, running, momentum, channel, shape.channels);

    const ChannelMap normalize(all.statistics(), weight, bias, channel, epsilon);
    for (size_t i = threadIdx.x; i < shape.per_channel(); i += THREADS) {
        y[place(i)] = from_float<Float>(normalize(to_float(x[place(i)])));
    }
}
