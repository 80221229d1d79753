// The largest pixel of each window, and its gradient. As in PyTorch, the padding never wins, a tie goes to the first
// pixel, and a NaN beats everything, earlier NaNs too. The winner's index in its plane is kept for the backward pass.
//
// Launch: a thread for each pixel of y (or of dx) in every PLANES planes. Forwards, `indices` may be null.

#include "pooling.cuh"

extern "C" __global__ void forward(Layer layer, const Float* x, Float* y, unsigned* indices) {
    const Index at = pixel_of_thread(layer, layer.out);
    const Box window = window_of(layer, at.row, at.col).within(layer.in);
    with_group(layer, at.outer, [&](Group planes) {
        float largest[PLANES];
        unsigned winner[PLANES];
        for (int i = 0; i < PLANES; i++) {
            largest[i] = __int_as_float(0xff800000);  // Minus infinity.
            winner[i] = window.top * layer.in.cols + window.left;
        }
        window.for_each([&](int row, int col) {
            float values[PLANES];
            planes.load(values, x, layer.in, row, col);
            for (int i = 0; i < PLANES; i++) {
                const float value = values[i];
                if (value > largest[i] || isnan(value)) largest[i] = value, winner[i] = row * layer.in.cols + col;
            }
        });
        planes.store(y, layer.out, at.row, at.col, largest);
        if (indices) planes.store(indices, layer.out, at.row, at.col, winner);
    });
}

// An index is only ever compared, never followed, so a wrong one cannot lead outside dx.
extern "C" __global__ void backward(Layer layer, const Float* dy, Float* dx, const unsigned* indices) {
    const Index at = pixel_of_thread(layer, layer.in);
    const Box outputs = outputs_over(layer, at.row, at.col);
    const unsigned own = at.row * layer.in.cols + at.col;
    with_group(layer, at.outer, [&](Group planes) {
        float sums[PLANES] = {};
        outputs.for_each([&](int row, int col) {
            float gradients[PLANES];
            unsigned winners[PLANES];
            planes.load(gradients, dy, layer.out, row, col);
            planes.load(winners, indices, layer.out, row, col);
            for (int i = 0; i < PLANES; i++) sums[i] += winners[i] == own ? gradients[i] : 0.0f;
        });
        planes.store(dx, layer.in, at.row, at.col, sums);
    });
}
