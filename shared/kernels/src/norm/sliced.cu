// Many blocks share a channel. Moments can be merged, so each block measures a slice, and a small kernel merges the
// slices. A channel is too large to wait on chip meanwhile, so x is read a second time.
//
// Launch: `measure` as slices.cuh says; `merge` with a block for each channel; `sliced` as `measure`. Inference is the
// third kernel alone, on the running statistics. A channel of one slice does wait on chip, and `whole` does it all.

#include "slices.cuh"

// A thread's own elements are in registers, so it can afford two passes. Summing the distances from the first element
// keeps the mean of equal elements exact.
__device__ __forceinline__ Moments moments_of(const Share& share, const Held& held) {
    float distances = 0;
    share.for_each([&](int i) { distances += held[i] - held[0]; });
    Moments own{float(share.size()), held[0] + distances / max(share.size(), 1), 0};
    share.for_each([&](int i) { own.squares += (held[i] - own.mean) * (held[i] - own.mean); });
    return own;
}

extern "C" __global__ void __launch_bounds__(THREADS) measure(const Float* x, Moments* partial, Shape shape) {
    const Share share(shape, blockIdx.x);
    share.publish(moments_of(share, share.hold(x)), partial);
}

extern "C" __global__ void merge(const Moments* partial, size_t slices, float* saved, float* running, float momentum) {
    const Moments all = add_slices(partial, slices);
    if (threadIdx.x == 0) record(all, saved, running, momentum, blockIdx.x, gridDim.x);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    sliced(const Float* x, Float* y, const Float* weight, const Float* bias, const float* statistics, Shape shape,
           float epsilon) {
    const Share share(shape, block_from_the_end());
    if (share.size() == 0) return;
    const Held held = share.hold(x);
    const Statistics own = Statistics::load(statistics, share.channel, shape.channels);
    const ChannelMap normalize(own, weight, bias, share.channel, epsilon);
    share.store(y, [&](int i) { return normalize(held[i]); });
}

extern "C" __global__ void __launch_bounds__(THREADS)
    whole(const Float* x, Float* y, const Float* weight, const Float* bias, float* saved, Shape shape, float epsilon,
          float* running, float momentum) {
    const Share share(shape, blockIdx.x);
    const Held held = share.hold(x);
    const Moments all = add_over_block<THREADS, BLOCK_CHANNELS>(moments_of(share, held));
    if (share.size() == 0) return;
    if (threadIdx.x < BLOCK_CHANNELS) record(all, saved, running, momentum, share.channel, shape.channels);
    const ChannelMap normalize(all.statistics(), weight, bias, share.channel, epsilon);
    share.store(y, [&](int i) { return normalize(held[i]); });
}
