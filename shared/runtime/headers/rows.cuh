// Holds a row of a matrix in registers, so that a kernel can pass over it several times and yet read it only once.
//
//     ROW_KERNEL(64) divide_by_sum(const float* x, float* y, size_t rows, int cols) {
//         Row row(x, rows, cols);
//         const auto held = row.hold(x);
//         const float total = row.sum([](float x) { return x; }, held);
//         row.store(y, [=](float x) { return x / total; }, held);
//     }
//
// A pass takes a function and any number of sources, and calls the function with one element of each. An output may be
// one of the inputs: a thread writes only what it has read itself.
//
// Launch: `RowLayout` (src/rows.rs) picks the grid and the macros. A team (row_team.cuh) shares a row, and each member
// holds up to ROW_PACKS packs of ROW_WIDTH elements. With three members and packs of four:
//
//     elements   e e | p p p p | p p p p | p p p p | p p p p | e      Edges lie before the first aligned address, and
//     member     0 1      0         1         2         0      2      after the last whole pack.
#pragma once

#include "floats.cuh"
#include "prefetch.cuh"
#include "row_team.cuh"

#if ROW_BLOCKS > 1
#define ROW_CLUSTER __cluster_dims__(ROW_BLOCKS, 1, 1)
#else
#define ROW_CLUSTER
#endif

// How many blocks an SM can run if a thread has this many registers. Only the largest GPUs run 2048 threads on each.
__host__ __device__ constexpr int blocks_on_sm(int registers) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
    const int most_threads = 2048;
#else
    const int most_threads = 1024;
#endif
    return (65536 / registers < most_threads ? 65536 / registers : most_threads) / BLOCK_THREADS;
}

// Declares a kernel whose threads may use this many registers.
#define ROW_KERNEL(REGISTERS) \
    extern "C" __global__ void ROW_CLUSTER __launch_bounds__(BLOCK_THREADS, blocks_on_sm(REGISTERS))

// How a row fits its team's registers. Each kind allows what those before it do, at the price of more tests.
enum class Fit {
    EXACT,        // It fills them.
    WHOLE_PACKS,  // Some stay empty.
    RAGGED,       // It has edges.
    TOO_LONG,     // What they cannot hold is read again in each pass.
};
constexpr Fit FIT = Fit(ROW_FIT);

// Neighbours that one thread handles. `slot` says which of its packs they are, or is one of these two.
constexpr int EDGE = -1, NOT_HELD = -2;
struct Piece {
    int slot, column;

    __device__ int size() const { return slot == EDGE ? 1 : ROW_WIDTH; }

    // `row + column`, put so that the compiler sees one address for all of a thread's packs, and a constant for each.
    template <class T>
    __device__ __forceinline__ T* in(T* row) const {
        const int past_first = max(slot, 0) * Team::SIZE * ROW_WIDTH;
        return row + (column - past_first) + past_first;
    }
};

// A pack as whole words. Given 16-bit elements, the compiler would take them apart as they arrive, a register for each.
template <int BYTES>
struct Bits : Pack<unsigned, BYTES / 4> {};
template <>
struct Bits<2> : Pack<unsigned short, 1> {};

// A source: a row whose elements are in registers.
template <class T>
struct HeldRow {
    using Element = float;
    const T* memory;
    Bits<sizeof(T) * ROW_WIDTH> packs[ROW_PACKS];
    T edge;

    __device__ __forceinline__ Pack<float, ROW_WIDTH> read(Piece piece) const {
        Pack<float, ROW_WIDTH> values;
        if (piece.slot == EDGE) {
            values.items[0] = to_float(edge);
        } else if (piece.slot == NOT_HELD) {
            load_pack(values.items, memory + piece.column);
        } else {
            Pack<T, ROW_WIDTH> pack;
            memcpy(&pack, &packs[piece.slot], sizeof pack);
            load_pack(values.items, pack.items);
        }
        return values;
    }
};

// A source: a vector with an element for each column, such as a weight. A null pointer gives `otherwise` throughout.
template <class T>
struct PerColumn {
    using Element = float;
    const T* vector;
    float otherwise;

    __device__ __forceinline__ Pack<float, ROW_WIDTH> read(Piece piece) const {
        Pack<float, ROW_WIDTH> values;
        if (vector && FIT < Fit::RAGGED) {
            load_pack(values.items, piece.in(vector));
        } else {
            // The packs of ragged rows start at any column.
#pragma unroll
            for (int i = 0; i < ROW_WIDTH; i++) {
                values.items[i] = vector && i < piece.size() ? to_float(piece.in(vector)[i]) : otherwise;
            }
        }
        return values;
    }
};

// A source: each element's column.
struct ColumnNumber {
    using Element = int;

    __device__ __forceinline__ Pack<int, ROW_WIDTH> read(Piece piece) const {
        Pack<int, ROW_WIDTH> columns;
#pragma unroll
        for (int i = 0; i < ROW_WIDTH; i++) columns.items[i] = piece.column + i;
        return columns;
    }
};

// The row of this thread's team. Teams past the last row get an empty one, and must still make every call.
class Row : public Team {
   public:
    size_t index;

    // `matrix` is any of the kernel's matrices. Their packs must all start at the same columns.
    template <class T>
    __device__ __forceinline__ Row(const T* matrix, size_t rows, int cols)
        : index(size_t(blockIdx.x / ROW_BLOCKS) * BLOCK_ROWS + in_block()),
          rows(rows),
          cols(cols),
          origin(size_t(matrix) / sizeof(T)) {}

    __device__ bool exists() const { return index < rows; }

    // True for one thread of each row that exists: the one to write a result of the whole row.
    __device__ bool is_leader() const { return exists() && member() == 0; }

    // For a grid with fewer teams than rows: `do { ... } while (row.advance());`
    __device__ bool advance() {
        index += size_t(gridDim.x / ROW_BLOCKS) * BLOCK_ROWS;
        return index - in_block() < rows;
    }

    // Starts all of this thread's loads from its row of `matrix`, and waits for none.
    template <class T>
    __device__ __forceinline__ HeldRow<T> hold(const T* matrix) const {
        HeldRow<T> held;
        held.memory = matrix + index * cols;
        for_each_held_piece([&](Piece piece) {
            const T* from = piece.in(held.memory);
            if (piece.slot == EDGE) {
                held.edge = *from;
            } else {
                held.packs[piece.slot] = *reinterpret_cast<const Bits<sizeof(T) * ROW_WIDTH>*>(from);
            }
        });
        return held;
    }

    // Asks the L2 cache for this block's share of `matrix`, `ahead` elements further on.
    template <class T>
    __device__ __forceinline__ void prefetch(const T* matrix, size_t ahead) const {
        const unsigned share = BLOCK_ROWS * (cols / ROW_BLOCKS);
        const size_t first = index * cols + blockIdx.x % ROW_BLOCKS * share + ahead;
        if (FIT != Fit::TOO_LONG && threadIdx.x == 0 && first + share <= rows * cols)
            prefetch_to_l2(matrix + first, share);
    }

    // For long rows, which stay long on chip: fetches what a block that starts a little later will load.
    template <class T>
    __device__ __forceinline__ void prefetch_for_later(const T* matrix) const {
        if (SIZE >= 512) prefetch(matrix, (4 << 20) / sizeof(T));
    }

    // Calls `visit` on this thread's elements.
    template <class Visit, class... Sources>
    __device__ __forceinline__ void for_each(Visit visit, Sources&&... sources) const {
        for_each_piece([&](Piece piece) { for_each_in(piece, visit, sources.read(piece)...); });
    }

    // The sum of `term` over the whole row.
    template <class Term, class... Sources>
    __device__ __forceinline__ float sum(Term term, const Sources&... sources) {
        float total = 0;
        for_each([&](typename Sources::Element... elements) { total += term(elements...); }, sources...);
        return reduce(total, [](float a, float b) { return a + b; });
    }

    // Two sums at once, of the two halves of the float2 that `terms` gives.
    template <class Terms, class... Sources>
    __device__ __forceinline__ float2 sums(Terms terms, const Sources&... sources) {
        const auto add = [](float2 a, float2 b) { return float2{a.x + b.x, a.y + b.y}; };
        float2 totals{0, 0};
        for_each([&](typename Sources::Element... elements) { totals = add(totals, terms(elements...)); }, sources...);
        return reduce(totals, add);
    }

    // Writes what `result` gives to this row of `matrix`.
    template <class T, class Result, class... Sources>
    __device__ __forceinline__ void store(T* matrix, Result result, const Sources&... sources) const {
        store_at(matrix + index * cols, result, sources...);
    }

    // The same for a row that starts at `start`.
    template <class T, class Result, class... Sources>
    __device__ __forceinline__ void store_at(T* start, Result result, const Sources&... sources) const {
        for_each_piece([&](Piece piece) {
            Pack<float, ROW_WIDTH> values;
            const auto compute = [&](float& value, typename Sources::Element... elements) {
                value = result(elements...);
            };
            for_each_in(piece, compute, values, sources.read(piece)...);
            T* to = piece.in(start);
            if (piece.slot == EDGE) {
                *to = from_float<T>(values.items[0]);
            } else {
                store_pack(to, values.items);
            }
        });
    }

    // Calls `visit` on each Piece of this thread.
    template <class Visit>
    __device__ __forceinline__ void for_each_piece(Visit visit) const {
        for_each_held_piece(visit);
        if constexpr (FIT == Fit::TOO_LONG) {
            // Four at a time, with no test between them, so that their loads can be in flight together.
            int pack = ROW_PACKS * SIZE + member();
            for (; pack + 3 * SIZE < whole_packs(); pack += 4 * SIZE) {
#pragma unroll
                for (int i = 0; i < 4; i++) visit(Piece{NOT_HELD, head() + (pack + i * SIZE) * ROW_WIDTH});
            }
            for (; pack < whole_packs(); pack += SIZE) visit(Piece{NOT_HELD, head() + pack * ROW_WIDTH});
        }
    }

   private:
    static_assert(FIT < Fit::RAGGED || SIZE >= 2 * (ROW_WIDTH - 1), "a member holds one element of the edges at most");
    // There are no more slots than the row needs, so only the last can be empty, or with edges the last two. A test is
    // a branch, which would keep the packs' loads apart.
    static constexpr int FULL_SLOTS = FIT == Fit::TOO_LONG ? 0 : ROW_PACKS - (FIT != Fit::EXACT) - (FIT == Fit::RAGGED);
    size_t rows;
    int cols;
    unsigned origin;  // The low bits of the matrix's address, counted in elements.

    // The elements before the first pack.
    __device__ int head() const { return FIT < Fit::RAGGED ? 0 : -(origin + unsigned(index) * cols) % ROW_WIDTH; }
    __device__ int whole_packs() const { return exists() ? unsigned(cols - head()) / ROW_WIDTH : 0; }

    template <class Visit, class... Packs>
    __device__ __forceinline__ static void for_each_in(Piece piece, Visit visit, Packs&&... packs) {
#pragma unroll
        for (int i = 0; i < ROW_WIDTH; i++) {
            if (i < piece.size()) visit(packs.items[i]...);
        }
    }

    // The loop is unrolled, so that `slot` is a constant and a pack can live in registers.
    template <class Visit>
    __device__ __forceinline__ void for_each_held_piece(Visit visit) const {
        if (!exists()) return;
#pragma unroll
        for (int slot = 0; slot < ROW_PACKS; slot++) {
            const int pack = slot * SIZE + member();
            if (slot < FULL_SLOTS || pack < whole_packs()) visit(Piece{slot, head() + pack * ROW_WIDTH});
        }
        if constexpr (FIT >= Fit::RAGGED) {
            const int column = member() < head() ? member() : member() + whole_packs() * ROW_WIDTH;
            if (column < cols) visit(Piece{EDGE, column});
        }
    }
};
