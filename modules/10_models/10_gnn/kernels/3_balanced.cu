// The host cuts long rows into segments, so that no thread has many edges, and sorts the segments by length, so that a
// warp's threads finish together. A graph is used for many epochs, and pays for that once.
//
// The segments of a hub leave partial sums. Adding those up is the same job again, on a far smaller graph: the host
// launches this kernel on them until each hub is one row. There are no atomics, so results repeat.
//
// Launch: x across a row's vectors, and y along the segments; in the grid, the other way round.

constexpr int IN_FLIGHT = 8;

struct __align__(16) Segment {
    int first, end;  // Its edges.
    int row, is_partial;
};

template <int N>
struct __align__(4 * N) Vector {
    float at[N];
};

template <int N>
__device__ void sum_segments(const Segment* segments, const unsigned* sources, const float* weights, const Vector<N>* x,
                             Vector<N>* y, Vector<N>* partials, int count, int vectors) {
    const int number = blockIdx.x * blockDim.y + threadIdx.y, column = blockIdx.y * blockDim.x + threadIdx.x;
    if (number >= count || column >= vectors) return;
    const Segment segment = segments[number];

    Vector<N> sum{};
    for (int first = segment.first; first < segment.end; first += IN_FLIGHT) {
        // Each row is far away in memory. Ask for several before waiting for any.
        Vector<N> rows[IN_FLIGHT] = {};
        float scales[IN_FLIGHT] = {};
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            if (k >= segment.end - first) continue;
            rows[k] = x[size_t(sources[first + k]) * vectors + column], scales[k] = weights[first + k];
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT * N; i++) sum.at[i % N] += scales[i / N] * rows[i / N].at[i % N];
    }
    (segment.is_partial ? partials : y)[size_t(segment.row) * vectors + column] = sum;
}

// For rows of a multiple of four features.
extern "C" __global__ void balanced(const Segment* segments, const unsigned* sources, const float* weights,
                                    const Vector<4>* x, Vector<4>* y, Vector<4>* partials, int count, int vectors) {
    sum_segments(segments, sources, weights, x, y, partials, count, vectors);
}

extern "C" __global__ void any_width(const Segment* segments, const unsigned* sources, const float* weights,
                                     const Vector<1>* x, Vector<1>* y, Vector<1>* partials, int count, int vectors) {
    sum_segments(segments, sources, weights, x, y, partials, count, vectors);
}
