// What every kernel here is given. The host sets HEAD, the length of a query, a key or a value: 64 or 128.
//
//     scores = Q · Kᵀ · scale + mask        weights = softmax(scores)        out = weights · V
//
// The GPU's exponential is 2^x, so the kernels keep scores multiplied by log2(e), and call those exponents.
#pragma once

#include "exp2.cuh"
#include "floats.cuh"
#include "position.cuh"

// Each of these costs registers or instructions, so the host turns on only what a call needs.
#ifndef GROUPED  // Whether several heads of queries share one of keys and values: grouped-query attention.
#define GROUPED 0
#endif
#ifndef OFFSET  // Whether there is a Problem::position.
#define OFFSET 0
#endif
#ifndef OWN_STRIDES  // Otherwise every array lies as Q does, or as K does.
#define OWN_STRIDES 0
#endif

constexpr float LN_2 = 0.693147181f;

__device__ __forceinline__ float infinity() { return __int_as_float(0x7f800000); }

// The rows of one head.
template <class T>
struct Rows {
    T* first;
    size_t stride;
    int count;

    __device__ T* operator[](int row) const { return first + row * stride; }
};

// In elements.
struct Strides {
    size_t sequence, head, token;
};

// The arrays that have a row for each query, and those that have one for each key.
enum class QuerySide { Q, OUT, D_OUT, DQ };
enum class KeySide { K, V, DK, DV };

// Heads are those of the queries, and are numbered through the whole batch: `head` is in sequence head / heads.
struct Problem {
    Strides of_q, of_k;
    const float* mask;  // Null, or a number for each key of each sequence. -inf hides the key.
    int batch, heads, queries, keys;
    int mask_pitch;
    int causal;  // Query i then sees keys 0 to offset() + i.
    float scale;
    int heads_in_group;
    Position position;  // The causal offset; or when decoding, the length of the cache.
    int settled_offset;
#if OWN_STRIDES
    // The host always sends these. But past 128 bytes the compiler stops keeping a parameter's fields in registers, and
    // divides by `heads` again and again.
    Strides of_query_side[4], of_key_side[4];

    __device__ const Strides& strides(QuerySide which) const { return of_query_side[int(which)]; }
    __device__ const Strides& strides(KeySide which) const { return of_key_side[int(which)]; }
#else
    __device__ const Strides& strides(QuerySide) const { return of_q; }
    __device__ const Strides& strides(KeySide) const { return of_k; }
#endif

    // A kernel calls this as soon as it knows its head, since each sequence may have an offset of its own.
    __device__ void settle_offset(int head) {
        if (OFFSET) settled_offset = position.in(head / heads, keys);
    }
    __device__ int offset() const { return OFFSET ? settled_offset : 0; }

    // This many neighbouring heads share their keys and values.
    __device__ int group() const { return GROUPED ? heads_in_group : 1; }

    template <class T>
    __device__ Rows<T> rows(T* array, const Strides& strides, int head, int sharing, int count) const {
        return {array + head / heads * strides.sequence + head % heads / sharing * strides.head, strides.token, count};
    }
    template <class T>
    __device__ Rows<T> query_rows(T* array, int head, QuerySide which = QuerySide::Q) const {
        return rows(array, strides(which), head, 1, queries);
    }
    template <class T>
    __device__ Rows<T> key_rows(T* array, int head, KeySide which = KeySide::K) const {
        return rows(array, strides(which), head, group(), keys);
    }

    // How many keys the queries before `query_end` can see. A causal head need not look at the rest.
    __device__ int keys_seen_by(int query_end) const {
        return causal ? min(keys - offset(), query_end) + offset() : keys;
    }

    // Where to start in the queries, for the keys from `key`. It is a multiple of ROWS, if `key` is.
    template <int ROWS>
    __device__ int first_query_for(int key) const {
        return !causal ? 0 : OFFSET ? max(key - offset(), 0) / ROWS * ROWS : key;
    }

    __device__ const float* mask_of(int head) const { return mask + size_t(head / heads) * mask_pitch; }

    // What a key adds to its exponents. Those past the end, which only fill a tile, are hidden.
    __device__ float bias(int head, int key) const {
        if (key >= keys) return -infinity();
        return mask ? mask_of(head)[key] * LOG2_E : 0;
    }

    __device__ float exponent(float dot, float bias, int query, int key) const {
        return causal && key - offset() > query ? -infinity() : fmaf(dot, scale * LOG2_E, bias);
    }
};

// A block's head, and the first of its ROWS rows out of `count`. Where one block serves a `group` of heads, it is the
// first of them.
template <int ROWS>
struct Place {
    int head, first;

    __device__ Place(int count, int group = 1) {
        const int tiles = (count + ROWS - 1) / ROWS;
        head = blockIdx.x / tiles * group;
        first = blockIdx.x % tiles * ROWS;
    }
};

// The softmax of a row that arrives in pieces. Weights are 2^(exponent - base), and the base is the greatest exponent
// so far. When it rises, all that was summed under the old one must be rescaled to match.
struct OnlineSoftmax {
    float top = -infinity(), sum = 0;

    // While every key so far is hidden, -inf - top would be NaN.
    __device__ float base() const { return top == -infinity() ? 0 : top; }

    // Takes the greatest exponent of the next piece, and returns the factor to rescale by. Any base gives the same
    // result, so it need not rise by less than `slack`; weights then reach 2^slack.
    __device__ float rise_to(float greatest, float slack = 0) {
        const float old_top = top;
        if (greatest > top + slack) top = greatest;
        const float shrink = fast_exp2(old_top - base());
        sum *= shrink;
        return shrink;
    }

    // A query that sees no key gets zeros, as in PyTorch.
    __device__ float normaliser() const { return sum == 0 ? 0 : 1 / sum; }

    // The logarithm of the sum of e^score. From this one number the backward pass gets the row's weights back.
    __device__ float log_sum_exp() const { return (top + log2f(sum)) * LN_2; }
};
