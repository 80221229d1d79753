// Copies lines of 16-bit elements that may start anywhere into lines that start at multiples of 16 bytes. Each thread
// gathers 16 bytes, so it has more loads on their way at once than an element-wise copy has.
//
// Launch: a thread for each 8 elements of `to`, in blocks of any size.

extern "C" __global__ void pad_lines(const unsigned short* from, uint4* to, size_t batch_stride, size_t line_stride,
                                     size_t lines, size_t length, size_t chunks_in_line, size_t chunks) {
    const size_t chunk = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (chunk >= chunks) return;
    const size_t line = chunk / chunks_in_line, first = (chunk - line * chunks_in_line) * 8, matrix = line / lines;
    from += matrix * batch_stride + (line - matrix * lines) * line_stride + first;
    unsigned words[4] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (first + i < length) words[i / 2] |= unsigned(from[i]) << i % 2 * 16;
    }
    to[chunk] = {words[0], words[1], words[2], words[3]};
}
