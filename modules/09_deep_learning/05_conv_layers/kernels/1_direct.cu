// Each thread computes one output from the definition, and so loads two values for every multiply-add.
//
// Launch: a thread for each element of y. `bias` may be null.

#include "definition.cuh"

extern "C" __global__ void direct(Layer layer, const float* x, const float* w, const float* bias, float* y) {
    const int index = thread_number();
    if (index >= layer.images * layer.filters * layer.out.area()) return;
    const Index at(index, layer.filters, layer.out);
    y[index] = output_at(layer, x, w, at.outer, at.inner, at.row, at.col) + (bias ? bias[at.inner] : 0.0f);
}
