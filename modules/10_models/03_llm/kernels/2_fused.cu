// A Llama layer in five kernels. All that is not a matrix or attention is done on the way into a matrix or out of it:
//
//   qkv            RMSNorm, the three matrices, RoPE, and the new key and value into the cache
//   attend         attention to the cache
//   add_attention  the output matrix, added to the residual stream
//   gate_up        RMSNorm, two matrices and SwiGLU
//   add_mlp        the down matrix, added to the residual stream
//
// The host defines the model's shape, so every loop over a row is unrolled. Activations and the cache are FP32.
// With PROMPT, each launch takes `count` tokens, and reads the weights once for them all. Otherwise it takes one.
//
// Launch: a block of Tile::THREADS for each Tile::ROWS rows of the matrix. The other two kernels say their own.

#include "attend.cuh"
#include "project.cuh"

constexpr int QUERIES = HEADS * HEAD, KEYS = GROUPS * HEAD;

// Matrices that read the residual stream, the result of attention, and the MLP's hidden layer.
using FromStream = Tile<WIDTH, STREAM_THREADS, STREAM_ROWS>;
using FromHeads = Tile<QUERIES, HEADS_THREADS, HEADS_ROWS>;
using FromHidden = Tile<HIDDEN, HIDDEN_THREADS, HIDDEN_ROWS>;
#define PROJECTION(Tile) extern "C" __global__ void __launch_bounds__(Tile::THREADS, Tile::RESIDENT)

// One layer's keys, and then its values. Each is groups × room × HEAD.
struct Cache {
    float* start;
    size_t room;

    // `head` counts the groups of the keys, and goes on through those of the values.
    __device__ float* at(int head, int position) const { return start + (head * room + position) * HEAD; }
};

// Launch: a block for each token. It never starts early, so the kernels after it may read the position before they
// wait.
extern "C" __global__ void embed(Matrix words, const int* tokens, float* stream) {
    allow_next_kernel();
    const size_t token = tokens[blockIdx.x];
    const float scale = INT8 ? words.scales[token] : 1;
    for (int column = threadIdx.x; column < WIDTH; column += blockDim.x) {
        const float stored = to_float(words.weights[token * padded(WIDTH) + column]);
        stream[blockIdx.x * padded(WIDTH) + column] = INT8 ? (stored - 128) * scale : stored;
    }
}

// RoPE turns elements i and i + HEAD / 2 of a head as a pair, by `turns[i]` full turns for each position.
PROJECTION(FromStream)
qkv(Matrix matrix, Norm norm, const float* stream, int count, const int* position, const double* turns, float* queries,
    Cache cache) {
    const int first = *position;
    const double own_turns = turns[row_in<FromStream, HEAD / 2>(threadIdx.x) % (HEAD / 2)];
    const auto finish = [=](int token, int row, float value, float partner) {
        if (row < QUERIES + KEYS) {
            // Whole turns are dropped in FP64, since FP32 is out by a thousandth of a turn at position 100,000.
            const double angle = (first + token) * own_turns;
            float sine, cosine;
            sincospif(2 * float(angle - rint(angle)), &sine, &cosine);
            value = value * cosine + (row % HEAD < HEAD / 2 ? -partner : partner) * sine;
        }
        if (row < QUERIES) {
            queries[token * QUERIES + row] = value;
        } else {
            cache.at(row / HEAD - HEADS, first + token)[row % HEAD] = value;
        }
    };
    project<FromStream, QUERIES + 2 * KEYS, HEAD / 2, true>(matrix, norm, stream, PROMPT ? count : 1, finish);
}

// Launch: heads × splits × tokens blocks of ATTEND_THREADS. A split takes part only if the others have SPAN keys each.
// `split_parts` has an element for each block, and `arrivals` a zero for each head and token.
extern "C" __global__ void __launch_bounds__(ATTEND_THREADS, 1024 / ATTEND_THREADS)
    attend(const float* queries, const int* position, Cache cache, float* mixed, Part* split_parts,
           unsigned* arrivals) {
    __shared__ Part team_parts[TEAMS];
    __shared__ bool is_last;
    allow_next_kernel();
    const int head = blockIdx.x, split = blockIdx.y, token = blockIdx.z, column = threadIdx.x;
    const int length = *position + token + 1, splits = min(gridDim.y, (length + SPAN - 1) / SPAN);
    if (split >= splits) return;
    const int span = (length + splits - 1) / splits, begin = split * span, end = min(length, begin + span);
    const int group = head / (HEADS / GROUPS);
    const float *keys = cache.at(group, 0), *values = cache.at(GROUPS + group, 0);
    // A whole token's weights have pushed the cache out of L2 since it was last read. A line holds 32 floats.
    for (size_t i = size_t(begin) * HEAD + threadIdx.x * 32; i < size_t(end) * HEAD; i += ATTEND_THREADS * 32) {
        prefetch_to_l2(keys + i), prefetch_to_l2(values + i);
    }

    wait_for_last_kernel();
    attend_to(queries + token * QUERIES + head * HEAD, keys, values, begin, end, team_parts);
    __syncthreads();  // Every team has written its part.
    Merged all;
    if (column < HEAD) all = merge(team_parts, TEAMS, column);

    if (splits > 1) {
        // The last of a head's blocks to arrive merges the parts of them all.
        const int query = token * HEADS + head;
        Part* parts = split_parts + query * gridDim.y;
        if (column == 0) parts[split].max = all.max, parts[split].sum = all.sum;
        if (column < HEAD) parts[split].values[column] = all.value;
        __syncthreads();  // The block's part is written.
        if (threadIdx.x == 0) {
            __threadfence();  // Whoever sees the count sees the part.
            is_last = atomicInc(&arrivals[query], splits - 1) == splits - 1;
            __threadfence();  // The others' parts are read after their counts.
        }
        __syncthreads();  // Every thread knows.
        if (!is_last) return;
        if (column < HEAD) all = merge(parts, splits, column);
    }
    if (column < HEAD) mixed[token * padded(QUERIES) + head * HEAD + column] = all.value / all.sum;
}

template <class Tile>
__device__ __forceinline__ void add_to_stream(Matrix matrix, const float* x, int count, float* stream) {
    // No other thread adds to this element. An atomic only spares the wait for a load.
    const auto finish = [=](int token, int row, float value, float) {
        atomicAdd(&stream[token * padded(WIDTH) + row], value);
    };
    project<Tile, WIDTH, 1, false>(matrix, Norm{}, x, PROMPT ? count : 1, finish);
}

PROJECTION(FromHeads) add_attention(Matrix matrix, const float* mixed, int count, float* stream) {
    add_to_stream<FromHeads>(matrix, mixed, count, stream);
}

// The matrix is the gate's rows, and then those of up.
PROJECTION(FromStream) gate_up(Matrix matrix, Norm norm, const float* stream, int count, float* hidden) {
    const auto finish = [=](int token, int row, float gate, float up) {
        if (row < HIDDEN) hidden[token * padded(HIDDEN) + row] = __fdividef(gate, 1 + __expf(-gate)) * up;
    };
    project<FromStream, 2 * HIDDEN, HIDDEN, true>(matrix, norm, stream, PROMPT ? count : 1, finish);
}

PROJECTION(FromHidden) add_mlp(Matrix matrix, const float* hidden, int count, float* stream) {
    add_to_stream<FromHidden>(matrix, hidden, count, stream);
}

// Scores what may follow the last token, and moves the position on.
PROJECTION(FromStream) predict(Matrix matrix, Norm norm, const float* stream, int count, int* position, float* logits) {
    const auto finish = [=](int, int row, float value, float) {
        logits[row] = value;
        if (row == 0) *position += count;
    };
    project<FromStream, VOCABULARY, 1, true>(matrix, norm, stream + (count - 1) * padded(WIDTH), 1, finish);
}
