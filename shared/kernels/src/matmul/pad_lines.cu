// Copies lines of 16-bit elements that may start anywhere into lines that start at multiples of 16 bytes. Each thread
// gathers 16 bytes, so it has more loads in flight at once than an element-wise copy has. One launch serves both
// factors, since for a small product the launch is most of the cost.
//
// Launch: a thread for each chunk of either copy, in blocks of any size.

#include "schedule.cuh"

struct Lines {
    const unsigned short* from;
    uint4* to;
    size_t batch_stride, line_stride, lines, length, chunks_in_line, chunks;
};

extern "C" __global__ void pad_lines(Lines a, Lines b) {
    allow_next_kernel();
    const size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const Lines job = thread < a.chunks ? a : b;
    const size_t chunk = thread < a.chunks ? thread : thread - a.chunks;
    if (chunk >= job.chunks) return;
    const size_t line = chunk / job.chunks_in_line, matrix = line / job.lines;
    const size_t first = (chunk - line * job.chunks_in_line) * 8;
    const unsigned short* from = job.from + matrix * job.batch_stride + (line - matrix * job.lines) * job.line_stride;
    unsigned words[4] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        if (first + i < job.length) words[i / 2] |= unsigned(from[first + i]) << i % 2 * 16;
    }
    job.to[chunk] = {words[0], words[1], words[2], words[3]};
}
