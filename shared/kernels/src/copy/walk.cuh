// Turns an item's number into its place in two strided arrays. `Route` (route.rs) fills the struct in.
#pragma once

// In bytes.
struct Offsets {
    size_t from, to;
};

struct Dimension {
    Offsets strides;
    unsigned extent, multiplier, shift;

    // index / extent, for an index below 2^31. A GPU has no instruction for division, and this is a tenth of the work.
    __device__ unsigned divide(unsigned index) const { return (__umulhi(index, multiplier) + index) >> shift; }
};

struct Walk {
    static constexpr int MAX_RANK = 6;
    Dimension dimensions[MAX_RANK];  // The innermost first.
    unsigned rank, count;

    __device__ __forceinline__ Offsets locate(unsigned index) const {
        Offsets offsets = {0, 0};
#pragma unroll
        for (int axis = 0; axis < MAX_RANK; axis++) {
            if (axis >= rank) break;
            const unsigned outer = dimensions[axis].divide(index), place = index - outer * dimensions[axis].extent;
            offsets.from += place * dimensions[axis].strides.from;
            offsets.to += place * dimensions[axis].strides.to;
            index = outer;
        }
        return offsets;
    }
};

// The type that moves this many bytes in one access.
template <int SIZE>
struct Bits;
// clang-format off
template <> struct Bits<1> { using Type = unsigned char; };
template <> struct Bits<2> { using Type = unsigned short; };
template <> struct Bits<4> { using Type = unsigned; };
template <> struct Bits<8> { using Type = unsigned long long; };
template <> struct Bits<16> { using Type = ulonglong2; };
// clang-format on
