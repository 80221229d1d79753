// BatchNorm's gradients, in the same three steps. A channel has one weight, so the two sums that dx needs are dweight
// and dbias themselves. With n = (x - mean) * scale:
//
//     dweight = sum(dy * n),  dbias = sum(dy),  dx = weight * scale * (dy - mean(dy) - n * mean(dy * n))
//
// The running statistics do not depend on x, so after inference the two means drop out.
//
// Launch: `sum_slices` as slices.cuh says; `merge` with a block for each channel; `sliced_backward` as `sum_slices`.

#include "slices.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    sum_slices(const Float* x, const Float* dy, const float* statistics, Sums* partial, Shape shape, float epsilon) {
    const Share share(shape, blockIdx.x);
    const Held inputs = share.hold(x), gradients = share.hold(dy);
    const Statistics own = share.size() ? Statistics::load(statistics, share.channel, shape.channels) : Statistics{};
    const float scale = own.scale(epsilon);

    Sums sums{};
    share.for_each([&](int i) { sums = sums + Sums{gradients[i] * ((inputs[i] - own.mean) * scale), gradients[i]}; });
    share.publish(sums, partial);
}

extern "C" __global__ void merge(const Sums* partial, size_t slices, Sums* totals, Gradient* dweight, Gradient* dbias,
                                 bool accumulate) {
    const Sums total = add_slices(partial, slices);
    if (threadIdx.x != 0) return;
    totals[blockIdx.x] = total;
    put_gradient(dweight, blockIdx.x, total.dweight, accumulate);
    put_gradient(dbias, blockIdx.x, total.dbias, accumulate);
}

// `totals` is null after inference.
extern "C" __global__ void __launch_bounds__(THREADS)
    sliced_backward(const Float* x, const Float* dy, const Float* weight, const float* statistics, const Sums* totals,
                    Float* dx, Shape shape, float epsilon, bool accumulate) {
    const Share share(shape, block_from_the_end());
    if (share.size() == 0) return;
    const Held gradients = share.hold(dy);
    const Held inputs = totals ? share.hold(x) : Held{}, earlier = accumulate ? share.hold(dx) : Held{};

    const Statistics own = Statistics::load(statistics, share.channel, shape.channels);
    const float scale = own.scale(epsilon), factor = element_or(weight, share.channel, 1) * scale;
    const Sums total = totals ? totals[share.channel] : Sums{};
    const float mean_dy = total.dbias / shape.per_channel(), mean_dyn = total.dweight / shape.per_channel();
    share.store(dx, [&](int i) {
        const float through_statistics = totals ? mean_dy + (inputs[i] - own.mean) * scale * mean_dyn : 0;
        return earlier[i] + factor * (gradients[i] - through_statistics);
    });
}
