// Adds each row of dy to its token's row of the table's gradient, in an order that never changes.
//
// The tokens are sorted, each with its row's number, so that a token's occurrences form a run. The sorted list is cut
// into chunks of equal length, which makes a frequent token no slower than a rare one:
//
//     tokens   2 2 5 7 | 7 7 7 7 | 7 9 9 9      `add_runs` adds each run's start to the table, and leaves the parts
//     goes to  table   | carry   | carry, table  in later chunks as carries. `add_carries` then adds those.
//
// A row is `packs` packs of WIDTH elements, and a slab is 32 neighbouring packs of every row.

#include "scalar.cuh"
#include "table.cuh"

constexpr int CHUNK = 32, LANES = 32, WARPS = 8;

// A token that the table lacks becomes `table_rows`, which sorts last. Launch: a thread for each token.
extern "C" __global__ void make_pairs(const int* tokens, unsigned count, unsigned table_rows, unsigned* keys,
                                      unsigned* rows) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    keys[i] = min(unsigned(tokens[i]), table_rows);
    rows[i] = i;
}

struct Sum {
    float items[WIDTH] = {};

    template <class T>
    __device__ __forceinline__ void load(const Rows<T>& rows, size_t row, unsigned pack) {
        load_pack(items, rows.at(row, pack));
    }

    __device__ __forceinline__ void store(const Rows<float>& rows, size_t row, unsigned pack) const {
        store_pack(rows.at(row, pack), items);
    }

    __device__ __forceinline__ void operator+=(const Sum& other) {
        for (int k = 0; k < WIDTH; k++) items[k] += other.items[k];
    }
};

// Which chunk or position a warp takes, and which pack of it this thread does.
struct Task {
    unsigned index, pack;

    __device__ Task(size_t warp, unsigned packs) {
        const unsigned slabs = (packs + LANES - 1) / LANES;
        index = warp / slabs, pack = warp % slabs * LANES + threadIdx.x;
    }
};

// Launch: blocks of LANES x WARPS threads, a warp for each slab of each chunk. Unless it `accumulates`, the table is
// zeros.
extern "C" __global__ void __launch_bounds__(LANES* WARPS)
    add_runs(const Rows<const Float> dy, const unsigned* __restrict__ tokens, const unsigned* __restrict__ rows,
             const Rows<float> table, const Rows<float> carries, unsigned packs, bool accumulates) {
    const unsigned count = dy.count, table_rows = table.count;
    constexpr int LOADS = 4;
    const Task task(size_t(blockIdx.x) * WARPS + threadIdx.y, packs);
    const unsigned start = task.index * CHUNK, end = min(start + CHUNK, count);
    if (start >= count || task.pack >= packs) return;
    const unsigned carried = start > 0 ? tokens[start - 1] : table_rows;

    Sum sum;
    for (unsigned first = start; first < end; first += LOADS) {
        // All the loads start before the first is used, so that their waits overlap.
        unsigned token[LOADS + 1];
        Sum term[LOADS], before[LOADS];
#pragma unroll
        for (int k = 0; k <= LOADS; k++) token[k] = first + k < end ? tokens[first + k] : table_rows;
#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            if (token[k] == table_rows) continue;
            term[k].load(dy, rows[first + k], task.pack);
            const bool ends_in_table = token[k] != token[k + 1] && token[k] != carried;
            if (accumulates && ends_in_table) before[k].load(table, token[k], task.pack);
        }
#pragma unroll
        for (int k = 0; k < LOADS; k++) {
            sum += term[k];
            if (token[k] == token[k + 1]) continue;
            sum += before[k];
            token[k] == carried ? sum.store(carries, task.index, task.pack) : sum.store(table, token[k], task.pack);
            sum = {};
        }
    }
}

// Launch: blocks of LANES x WARPS threads, one for each slab of each chunk. That of a run's first carry adds them all.
extern "C" __global__ void __launch_bounds__(LANES* WARPS)
    add_carries(const unsigned* __restrict__ tokens, unsigned count, const Rows<float> table, const Rows<float> carries,
                unsigned packs) {
    __shared__ float of_warp[WARPS][WIDTH][LANES];
    const Task task(blockIdx.x, packs);
    const unsigned start = task.index * CHUNK, token = tokens[start];
    if (start == 0 || !table.has(token) || tokens[start - 1] != token) return;
    if (start > CHUNK && tokens[start - CHUNK - 1] == token) return;

    // Each thread looks at one of the next chunks, until some find another token.
    unsigned end = task.index;
    for (int found = LANES * WARPS; found == LANES * WARPS; end += found) {
        const unsigned at = (end + threadIdx.y * LANES + threadIdx.x) * CHUNK;
        found = __syncthreads_count(at < count && tokens[at] == token);
    }

    Sum sum;
    if (task.pack < packs) {
        if (threadIdx.y == 0) sum.load(table, token, task.pack);
#pragma unroll 4
        for (unsigned chunk = task.index + threadIdx.y; chunk < end; chunk += WARPS) {
            Sum carry;
            carry.load(carries, chunk, task.pack);
            sum += carry;
        }
    }
    for (int k = 0; k < WIDTH; k++) of_warp[threadIdx.y][k][threadIdx.x] = sum.items[k];
    __syncthreads();  // Every warp has written its share.
    if (threadIdx.y > 0 || task.pack >= packs) return;
    for (int warp = 1; warp < WARPS; warp++) {
        for (int k = 0; k < WIDTH; k++) sum.items[k] += of_warp[warp][k][threadIdx.x];
    }
    sum.store(table, token, task.pack);
}

// positions[first + i] += dy[i] + dy[length + i] + ...
//
// Launch: blocks of LANES x WARPS threads, a warp for each slab of each of the `length` places in a sequence.
extern "C" __global__ void __launch_bounds__(LANES* WARPS)
    add_positions(const Rows<const Float> dy, unsigned length, const Rows<float> positions, Scalar<int> first,
                  unsigned packs) {
    const Task task(size_t(blockIdx.x) * WARPS + threadIdx.y, packs);
    const size_t position = (long long)first.get() + task.index;
    if (task.index >= length || task.pack >= packs || !positions.has(position)) return;
    Sum sum;
    sum.load(positions, position, task.pack);
#pragma unroll 8
    for (unsigned row = task.index; dy.has(row); row += length) {
        Sum term;
        term.load(dy, row, task.pack);
        sum += term;
    }
    sum.store(positions, position, task.pack);
}
