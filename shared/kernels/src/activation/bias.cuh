// A bias for an array of shape [batch, channels, plane]. After a linear layer the plane is 1; after a convolution in
// NCHW it is H · W.
#pragma once

#include "divisor.cuh"
#include "floats.cuh"

struct Bias {
    const Float* of_channel;
    Divisor channels, plane;

    // Adds it to the N elements that start at index `first`.
    template <int N>
    __device__ __forceinline__ void add_to(float (&values)[N], size_t first) const {
        // Whole images make no difference, so in a huge array they are left out.
        const unsigned i = first < 1u << 31 ? first : first % (channels.value * plane.value);
        const unsigned planes_before = plane.into(i);
        unsigned channel = planes_before - channels.into(planes_before) * channels.value;
        unsigned left_in_plane = (planes_before + 1) * plane.value - i;

        float bias[N];
        if (plane.value >= N) {
            // They lie in one plane, or in two.
            const float here = to_float(of_channel[channel]), there = to_float(of_channel[after(channel)]);
            for (int k = 0; k < N; k++) bias[k] = k < left_in_plane ? here : there;
        } else if (plane.value == 1 && channel + N <= channels.value &&
                   size_t(of_channel + channel) % sizeof(Pack<Float, N>) == 0) {
            // They lie in one row, and their biases make a pack too.
            load_pack(bias, of_channel + channel);
        } else {
#pragma unroll
            for (int k = 0; k < N; k++) {
                bias[k] = to_float(of_channel[channel]);
                if (--left_in_plane == 0) left_in_plane = plane.value, channel = after(channel);
            }
        }
        for (int k = 0; k < N; k++) values[k] += bias[k];
    }

    __device__ unsigned after(unsigned channel) const { return channel + 1 == channels.value ? 0 : channel + 1; }
};
