// New: with a stride of 1, the gradient of x is itself a convolution, of dy. Each filter is rotated by 180 degrees,
// filters and channels change places, and the padding is 2 less what it was. This kernel makes those filters, and the
// forward pass's Winograd does the rest.
//
// Launch: a thread for each weight.

#include "layer.cuh"

extern "C" __global__ void winograd(Layer layer, const float* w, float* turned) {
    const int index = thread_number(), taps = layer.window.area();
    if (index >= layer.filters * layer.channels * taps) return;
    const int channel = index / taps / layer.filters, filter = index / taps % layer.filters;
    turned[index] = w[(filter * layer.channels + channel) * taps + (taps - 1 - index % taps)];
}
