// What the backward kernels share. Each branch is ordinary attention whose dOut is scaled by a gate. With P for its
// weights, S for its scores and `out` for its own output:
//
//     dGate = dOut · out        dS = gate · P ∘ (dOut · Vᵀ - dGate)
//     dV = (gate · P)ᵀ · dOut   dK = dSᵀ · Q · scale        dQ = dS · K · scale, summed over the branches
//
// Which blocks are selected is a step function of the scores, so no gradient flows through that choice.
#pragma once

#include "layer.cuh"

// What one row brings to one branch. All zeros is a row that adds nothing.
struct alignas(16) Terms {
    float base, gate, d_gate;
    int token;

    // gate · P, made again from a query's dot product with a key.
    __device__ float weight(float dot, float scale) const { return gate * fast_exp2(fmaf(dot, scale * LOG2_E, -base)); }
};

struct Gradients {
    const Float* d_out;
    Float* dq;
    Terms* terms;  // BRANCHES x rows()
    // Many threads add to each key's gradient, in FP32. These start as zeros and are shaped as Layer::kv, but in the
    // compressed branch the first rows of each sequence stand for its compressed keys.
    float* sums[2];
    unsigned* marks;  // A bit for each token that selected a block: batch x groups x block_room() x words of 32 tokens

    __device__ Rows<float> sums_of(const Layer& layer, int side, int branch, Group group) const {
        return layer.part(side ? sums[1] : sums[0], branch, layer.tokens, group);
    }
    __device__ unsigned* marks_of(const Layer& layer, Group group, int block) const {
        return marks + (size_t(layer.number(group)) * layer.block_room() + block) * pieces_of(32, layer.tokens);
    }
};
