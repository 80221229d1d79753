// New, for decoding: one token has only a warp's worth of rows in each group, which would leave a GPU idle. So each
// branch's keys are cut into pieces, a warp attends to each piece, and a second kernel merges their softmaxes.

#include "token_tile.cuh"

struct Pieces {
    float* outs;   // count x rows() x SIZE
    float* bases;  // count x rows()
    int count;     // 32 at most.
};

// Launch: as `token_tile`, with a block for each piece.
extern "C" __global__ void __launch_bounds__(WARP_SIZE, 12) split_keys(Layer layer, int branch, Pieces pieces) {
    const TokenTile token = TokenTile::numbered(layer, blockIdx.x / pieces.count);
    const Seen seen = layer.seen(branch, token.group, token.query);
    // The cache's length is on the device, so the cut is made here. Late pieces may be empty.
    const int piece = blockIdx.x % pieces.count, length = pieces_of(pieces.count * TOKEN_KEYS, seen.count) * TOKEN_KEYS;

    RunningAttention attention;
    attend(attention, layer, token, branch, seen, piece * length, min((piece + 1) * length, seen.count));
    const size_t first = size_t(piece) * layer.rows();
    attention.store(pieces.outs + first * SIZE, pieces.bases + first, token.rows);
}

// The pieces are weighted by a softmax of their bases.
//
// Launch: a block of HEAD threads for each row.
extern "C" __global__ void merge_pieces(Layer layer, int branch, Pieces pieces) {
    const int row = blockIdx.x, d = threadIdx.x, lane = d % WARP_SIZE;
    const float base = lane < pieces.count ? pieces.bases[size_t(lane) * layer.rows() + row] : -infinity();
    OnlineSoftmax softmax;
    softmax.rise_to(warp_max(base));
    const float weight = fast_exp2(base - softmax.base());
    softmax.sum = warp_sum(weight);

    float sum = 0;
#pragma unroll 8
    for (int piece = 0; piece < pieces.count; piece++) {
        const float value = d < SIZE ? pieces.outs[(size_t(piece) * layer.rows() + row) * SIZE + d] : 0;
        sum += __shfl_sync(ALL_LANES, weight, piece) * value;
    }
    if (d < SIZE) layer.outs[layer.in_branch(branch, row) * SIZE + d] = from_float<Float>(sum * softmax.normaliser());
    if (d == 0) layer.bases[layer.in_branch(branch, row)] = softmax.top + log2f(softmax.sum);
}
