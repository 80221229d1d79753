// New: copy each window of an image into a column of a matrix. The convolution is then a matrix product, and
// tiled_matmul's loop, in products.cu, uses each value that it loads many times over.
//
//                                taps                 pixels of y               pixels of y
//                 filters  [ w, as it is ]  x  taps [ columns ]  =  filters  [ y, as it is ]
//
// A tap is one weight's place in a filter: a channel, a row and a column. The price is the matrix, which for 3 x 3
// filters is nine times the size of x.
//
// Launch: a thread for each image, channel and pixel of y. It copies one window.

#include "layer.cuh"

extern "C" __global__ void im2col(Layer layer, const float* x, float* columns) {
    const size_t plane = thread_number() / layer.out.area();
    const int pixel = thread_number() % layer.out.area();
    if (plane >= layer.images * layer.channels) return;

    const int top = layer.top_of(pixel / layer.out.cols);
    const int left = layer.left_of(pixel % layer.out.cols);
    float* to = columns + plane * layer.window.area() * layer.out.area() + pixel;
    for (int r = 0; r < layer.window.rows; r++) {
        for (int s = 0; s < layer.window.cols; s++, to += layer.out.area()) {
            *to = pixel_or_zero(x, layer.in, plane, top + r, left + s);
        }
    }
}
