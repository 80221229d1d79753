// The gradient of x. A pixel fed every output whose window covers it, and gets their gradients back through the same
// weights. Each thread gathers those for one pixel; scattering from the outputs would need atomics, whose order varies.
//
// Launch: a thread for each element of dx.

#include "layer.cuh"

extern "C" __global__ void direct(Layer layer, const float* dy, const float* w, float* dx) {
    const int index = thread_number();
    if (index >= layer.images * layer.channels * layer.in.area()) return;
    const Index at(index, layer.channels, layer.in);
    const int row = at.row + layer.padding.rows, col = at.col + layer.padding.cols;

    // Windows start a stride apart, so only every stride-th tap can fall on this pixel.
    float sum = 0.0f;
    for (int r = row % layer.stride.rows; r < layer.window.rows; r += layer.stride.rows) {
        for (int s = col % layer.stride.cols; s < layer.window.cols; s += layer.stride.cols) {
            const int p = (row - r) / layer.stride.rows, q = (col - s) / layer.stride.cols;
            if (!layer.out.holds(p, q)) continue;
            for (int filter = 0; filter < layer.filters; filter++) {
                sum += dy[((at.outer * layer.filters + filter) * layer.out.rows + p) * layer.out.cols + q] *
                       w[((filter * layer.channels + at.inner) * layer.window.rows + r) * layer.window.cols + s];
            }
        }
    }
    dx[index] = sum;
}
