// What the backward passes share. With P for the weights and S for the scores:
//
//     dV = Pᵀ · dOut      dP = dOut · Vᵀ      dS = P ∘ (dP - mean)      dQ = dS · K · scale      dK = dSᵀ · Q · scale
//
// P was never saved, so each tile of it is made again from Q, K and the row's log-sum-exp. `mean` is the row's Σ P ∘
// dP, which would take a pass over all the keys, were it not also dOut · out.
//
// Where a group of heads shares its keys, the block that owns them lets all of those heads' queries pass by.
#pragma once

#include "attention.cuh"
#include "warp.cuh"

struct Arrays {
    const Float *q, *k, *v, *out, *d_out;
    const float* log_sum_exp;
    Float *dq, *dk, *dv;
};

// The two numbers that each query brings, for 64 queries.
struct alignas(16) RowTerms {
    static constexpr int ROWS = 64;
    float base[ROWS], mean[ROWS];

    // The number of the RowTerms that holds this query.
    static __device__ size_t number(const Problem& p, int head, int query) {
        return size_t(head) * ((p.queries + ROWS - 1) / ROWS) + query / ROWS;
    }
};

// No weight is over 1. Saying so keeps the rounding of a huge finite mask from becoming an infinity.
__device__ __forceinline__ float weight_of(float exponent, float base) { return fast_exp2(fminf(exponent - base, 0)); }

// Launch: a row of blocks of 256 threads, one for each RowTerms.
extern "C" __global__ void prepare(Problem p, Arrays arrays, RowTerms* terms) {
    constexpr int LANES = 4, PACK = Pack<Float>::SIZE;
    const auto [head, first] = Place<RowTerms::ROWS>(p.queries);
    const int row = threadIdx.x / LANES, query = first + row;
    float mean = 0, log_sum_exp = -infinity();
    if (query < p.queries) {
        log_sum_exp = arrays.log_sum_exp[size_t(head) * p.queries + query];
#pragma unroll
        for (int d = 0; d < HEAD; d += LANES * PACK) {
            float out[PACK], d_out[PACK];
            load_pack(out, p.query_rows(arrays.out, head, QuerySide::OUT)[query] + d + threadIdx.x % LANES * PACK);
            load_pack(d_out,
                      p.query_rows(arrays.d_out, head, QuerySide::D_OUT)[query] + d + threadIdx.x % LANES * PACK);
            for (int i = 0; i < PACK; i++) mean += out[i] * d_out[i];
        }
    }
    for (int lane = 1; lane < LANES; lane *= 2) mean += __shfl_xor_sync(ALL_LANES, mean, lane);
    if (threadIdx.x % LANES != 0) return;
    // An infinite base gives weights of zero to a query that saw no key, or is past the end.
    terms[blockIdx.x].base[row] = log_sum_exp == -infinity() ? infinity() : log_sum_exp * LOG2_E;
    terms[blockIdx.x].mean[row] = mean;
}

// One query's terms.
struct Terms {
    float base = infinity(), mean = 0;

    __device__ Terms() {}
    __device__ Terms(const RowTerms* all, const Problem& p, int head, int query) {
        if (query >= p.queries) return;
        const RowTerms& terms = all[RowTerms::number(p, head, query)];
        base = terms.base[query % RowTerms::ROWS];
        mean = terms.mean[query % RowTerms::ROWS];
    }
};
