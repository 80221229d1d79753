// New: tensor cores, and few atomics. dQ comes from kernels that own rows, as in the forward pass. For dK and dV the
// selection is inverted: a thread block owns 64 keys, lists the tokens that see them, and gathers their rows.
//
// Every token selects the first 64 keys, and only a few select late ones. So that no thread block takes far longer than
// the rest, each lists only one span of tokens, and adds its sums to the other spans' by atomics.
//
// The rung `wgmma_backward` is this file with Hopper's products.

#include "block_tile.cuh"
#include "gradients.cuh"
#include "token_tile.cuh"

// mma.sync needs registers for its operands, which leaves fewer for dot products.
constexpr int OWN = WARPGROUP_ROWS, PASSING = WGMMA ? 64 : 32;

// The dQ of a warp's 16 rows in one branch, while their keys pass by.
struct QueryGradient {
    Terms terms[2] = {};
    float sums[HEAD / 2] = {};

    __device__ QueryGradient(const Layer& layer, const Gradients& gradients, int branch, const int (&rows)[2]) {
        for (int half = 0; half < 2; half++) {
            if (rows[half] != NO_ROW) terms[half] = gradients.terms[layer.in_branch(branch, rows[half])];
        }
    }

    // dS, from Q · Kᵀ and dOut · Vᵀ.
    template <int KEYS>
    __device__ __forceinline__ void differentiate(Operand<KEYS>& d_scores, float (&dots)[KEYS / 2],
                                                  const float (&d_weights)[KEYS / 2], float scale) const {
#pragma unroll
        for (int i = 0; i < KEYS / 2; i++) {
            dots[i] = terms[half_of(i)].weight(dots[i], scale) * (d_weights[i] - terms[half_of(i)].d_gate);
        }
        round_pairs(d_scores, dots);
    }

    // The host runs the branches in order: the first writes dq, and the others add to it.
    __device__ __forceinline__ void store(Float* dq, int branch, const int (&rows)[2], float scale) {
        scale_rows(sums, {scale, scale});
        if (branch != COMPRESSED) {
#pragma unroll
            for (int i = 0; i < SIZE / 2; i += 2) {
                float earlier[2] = {};
                if (rows[half_of(i)] != NO_ROW) load_pack(earlier, dq + size_t(rows[half_of(i)]) * SIZE + column_of(i));
                sums[i] += earlier[0], sums[i + 1] += earlier[1];
            }
        }
        for_each_pair(sums, rows, [&](int half, int d, float left, float right) {
            store_pack(dq + size_t(rows[half]) * SIZE + d, {left, right});
        });
    }
};

// Launch: as `token_tile`.
extern "C" __global__ void __launch_bounds__(WARP_SIZE, 8) selected_dq(Layer layer, Gradients gradients) {
    const TokenTile token = TokenTile::numbered(layer, blockIdx.x);
    const Seen seen = layer.seen(SELECTED, token.group, token.query);
    Operand<HEAD> q, d_out;
    token.load(q, layer.q);
    token.load(d_out, gradients.d_out);

    QueryGradient dq(layer, gradients, SELECTED, token.rows);
    float d_weights[TOKEN_KEYS / 2];
    int keys_left;
    for_each_token_tile(
        seen, 0, seen.count, layer.keys(1, SELECTED, token.group), layer.keys(0, SELECTED, token.group),
        [&](Tile<TOKEN_KEYS>& v, int left) {
            dot_products(d_weights, d_out, v);
            keys_left = left;
        },
        [&](Tile<TOKEN_KEYS>& k) {
            float dots[TOKEN_KEYS / 2];
            dot_products(dots, q, k);
            if (keys_left < TOKEN_KEYS) hide_outside(dots, {0, 0}, {keys_left, keys_left});
            Operand<TOKEN_KEYS> d_scores;
            dq.differentiate<TOKEN_KEYS>(d_scores, dots, d_weights, layer.scale);
            add_weighted(dq.sums, d_scores, k);
        });
    dq.store(gradients.dq, SELECTED, token.rows, layer.scale);
}

struct BandShared {
    Tile<OWN> own[2];  // Q and dOut
    Tile<PASSING> stages[2][2];
};

// For the compressed branch and the window.
//
// Launch: a block of 128 threads for each 64 rows of each group, with a BandShared of dynamic shared memory.
extern "C" __global__ void __launch_bounds__(WARPGROUP, 2) band_dq(Layer layer, Gradients gradients, int branch) {
    BandShared& shared = dynamic_shared<BandShared>();
    const Band<OWN> band(layer, branch);
    band.start_own(shared.own, {layer.q, gradients.d_out});
    const int rows[2] = {band.row(own_row(0)), band.row(own_row(1))};

    QueryGradient dq(layer, gradients, branch, rows);
    band.for_each_tile(shared.stages, [&](Tile<PASSING>& k, Tile<PASSING>& v, int key0) {
        float dots[PASSING / 2], d_weights[PASSING / 2];
        start_dots(dots, shared.own[0], 0, k);
        start_dots(d_weights, shared.own[1], 0, v);
        wait_for(dots);
        wait_for(d_weights);
        band.hide(dots, key0);
        Operand<PASSING> d_scores;
        dq.differentiate<PASSING>(d_scores, dots, d_weights, layer.scale);
        start_weighted(dq.sums, d_scores, k);
        wait_for(dq.sums);
    });
    dq.store(gradients.dq, branch, rows, layer.scale);
}

// Turns each token's list of blocks into each block's set of tokens. The marks start as zeros.
//
// Launch: a row of blocks of 256 threads, with a thread for each element of Layer::blocks.
extern "C" __global__ void mark_tokens(Layer layer, Gradients gradients) {
    const size_t number = thread_number(), list = number / layer.picks;
    if (list >= layer.rows() / GROUP || layer.blocks[number] < 0) return;
    const auto [group, token] = Row(layer, list * GROUP);
    atomicOr(gradients.marks_of(layer, group, layer.blocks[number]) + token / 32, 1u << token % 32);
}

constexpr int LONGEST_SPAN = 32 * WARPGROUP;  // A word of marks for each thread.

struct Passing {
    Tile<PASSING> rows[2];  // Q and dOut
    Terms terms[PASSING];
};

struct KeyShared {
    Tile<OWN> k, v;
    Passing stages[2];
    unsigned short listed[LONGEST_SPAN];  // Tokens, counted from the start of the span.
    int counts[WARPGROUP];
};

// Lists the bits that are set in this many words, in order, and returns their number: a stream compaction.
__device__ __forceinline__ int list_marks(KeyShared& shared, const unsigned* marks, int words) {
    unsigned word = threadIdx.x < words ? marks[threadIdx.x] : 0;
    shared.counts[threadIdx.x] = __popc(word);
    __syncthreads();  // Every word has been counted.
    int place = 0, total = 0;
    for (int thread = 0; thread < words; thread++) {
        if (thread == threadIdx.x) place = total;
        total += shared.counts[thread];
    }
    for (; word != 0; word &= word - 1) shared.listed[place++] = threadIdx.x * 32 + __ffs(word) - 1;
    return total;
}

// dK and dV. It computes K · Qᵀ, so that its registers hold the transposed weights that those need.
//
// Launch: a block of 128 threads for each 64 keys of the branch, for each span of each group, with a KeyShared of
// dynamic shared memory. `span` is a multiple of 32, and LONGEST_SPAN at most.
extern "C" __global__ void __launch_bounds__(WARPGROUP, 2)
    gathered_backward(Layer layer, Gradients gradients, int branch, int span) {
    KeyShared& shared = dynamic_shared<KeyShared>();
    const int keys = branch == COMPRESSED ? compressed_by(layer.tokens) : layer.tokens;
    unsigned number = blockIdx.x;
    const int key0 = take_digit(number, pieces_of(OWN, keys)) * OWN;
    const int span0 = take_digit(number, pieces_of(span, layer.tokens)) * span;
    const Group group = layer.group(number);

    // A key is seen by `reach` tokens from its first viewer, and in the selected branch only by the marked ones.
    auto first_viewer = [&](int key) { return branch == COMPRESSED ? key * STRIDE + POOLED - 1 : key; };
    const int reach = branch == WINDOW ? layer.window : layer.tokens;
    const int first = max(span0, first_viewer(key0));
    const int end = min(min(span0 + span, layer.tokens), key0 + OWN - 1 + reach);
    int viewers = end - first;
    if (viewers <= 0) return;
    if (branch == SELECTED) {
        const unsigned* marks = gradients.marks_of(layer, group, key0 / BLOCK) + span0 / 32;
        viewers = list_marks(shared, marks, pieces_of(32, end - span0));
        if (viewers == 0) return;
    } else {
        for (int i = threadIdx.x; i < viewers; i += WARPGROUP) shared.listed[i] = first - span0 + i;
    }
    __syncthreads();  // The list is whole.

    start_run<WARPGROUP>(shared.k, layer.keys(0, branch, group), key0, keys);
    start_run<WARPGROUP>(shared.v, layer.keys(1, branch, group), key0, keys);
    const int row0 = layer.row(group, span0, 0);
    auto load = [&](Passing& stage, int tile) {
        auto source = [&](int y) -> int {
            const unsigned viewer = unsigned(tile * PASSING + y) / GROUP, member = unsigned(tile * PASSING + y) % GROUP;
            const int row = row0 + shared.listed[min(viewer, viewers - 1)] * (GROUPS * GROUP) + member;
            return viewer < viewers ? row : NO_ROW;
        };
        start_gather<WARPGROUP>(stage.rows, {layer.q, gradients.d_out}, source);
        if (threadIdx.x >= PASSING) return;
        const int row = source(threadIdx.x);
        copy_async<16>(&stage.terms[threadIdx.x], gradients.terms + layer.in_branch(branch, row), row != NO_ROW);
    };

    const int since[2] = {first_viewer(key0 + own_row(0)), first_viewer(key0 + own_row(1))};
    float dk[HEAD / 2] = {}, dv[HEAD / 2] = {};
    for_each_stage(shared.stages, pieces_of(PASSING, viewers * GROUP), load, [&](Passing& stage, int) {
        float weights[PASSING / 2], d_scores[PASSING / 2];
        start_dots(weights, shared.k, 0, stage.rows[0]);
        start_dots(d_scores, shared.v, 0, stage.rows[1]);
        wait_for<1>(weights);  // The exponentials run beside the second product.
#pragma unroll
        for (int i = 0; i < PASSING / 2; i++) {
            const Terms terms = stage.terms[column_of(i)];
            const bool is_seen = unsigned(terms.token - since[half_of(i)]) < reach;
            weights[i] = terms.weight(is_seen ? weights[i] : -infinity(), layer.scale);
        }
        pin(weights);
        wait_for(d_scores);
#pragma unroll
        for (int i = 0; i < PASSING / 2; i++)
            d_scores[i] = weights[i] * (d_scores[i] - stage.terms[column_of(i)].d_gate);
        Operand<PASSING> rounded_weights, rounded_d_scores;
        round_pairs(rounded_weights, weights);
        round_pairs(rounded_d_scores, d_scores);
        start_weighted(dv, rounded_weights, stage.rows[1]);
        start_weighted(dk, rounded_d_scores, stage.rows[0]);
        wait_for(dv);
        wait_for(dk);
    });

    int rows[2];
    for (int half = 0; half < 2; half++) rows[half] = key0 + own_row(half) < keys ? key0 + own_row(half) : NO_ROW;
    auto add_to_sums = [&](int side, const float (&gradient)[HEAD / 2], float factor) {
        const Rows<float> sums = gradients.sums_of(layer, side, branch, group);
        for_each_pair(gradient, rows, [&](int half, int d, float left, float right) {
#if WGMMA  // Hopper can add two floats with one atomic.
            atomicAdd(reinterpret_cast<float2*>(sums[rows[half]] + d), {left * factor, right * factor});
#else
            atomicAdd(sums[rows[half]] + d, left * factor);
            atomicAdd(sums[rows[half]] + d + 1, right * factor);
#endif
        });
    };
    add_to_sums(0, dk, layer.scale);
    add_to_sums(1, dv, 1);
}
