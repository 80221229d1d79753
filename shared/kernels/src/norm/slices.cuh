// Cuts each channel into slices, so that any shape gives enough blocks, and any shape is read in whole sectors.
//
// A block takes one slice of each of BLOCK_CHANNELS channels. That is 1 if the planes are long, and then neighbouring
// threads run along a plane. If they are short, neighbouring threads take neighbouring channels. Either way a thread
// has PACKS packs of WIDTH elements, all of one channel. SHORT_PLANE is the length of a short plane, or 0.
#pragma once

#include "channels.cuh"

// A thread's elements. Those past the channel's end are 0.
struct Held {
    Pack<Float, WIDTH> packs[PACKS];

    __device__ float operator[](int i) const { return to_float(packs[i / WIDTH].items[i % WIDTH]); }
};

// A thread's part of a slice.
class Share {
   public:
    int channel;

    __device__ __forceinline__ Share(Shape shape, unsigned block) {
        if (SHORT_PLANE) shape.plane = SHORT_PLANE;  // As a constant, it makes the divisions below free.
        const unsigned groups = (shape.channels + BLOCK_CHANNELS - 1) / BLOCK_CHANNELS, in_plane = shape.plane / WIDTH;
        channel = block % groups * BLOCK_CHANNELS + threadIdx.x % BLOCK_CHANNELS;
        slice = block / groups;
        slices = gridDim.x / groups;
        exists = channel < shape.channels;

        // One wide division finds the first pack, and the others are steps from it.
        const size_t first = size_t(slice) * SHARERS * PACKS + threadIdx.x / BLOCK_CHANNELS;
        size_t image = first / in_plane;
        unsigned pack = first % in_plane;
#pragma unroll
        for (int slot = 0; slot < PACKS; slot++) {
            places[slot] = (image * shape.channels + channel) * shape.plane + pack * WIDTH;
            packs += exists && image < shape.batch;
            image += SHARERS / in_plane;
            pack += SHARERS % in_plane;
            if (pack >= in_plane) image++, pack -= in_plane;
        }
    }

    __device__ int size() const { return packs * WIDTH; }

    __device__ __forceinline__ Held hold(const Float* array) const {
        Held held{};
#pragma unroll
        for (int slot = 0; slot < PACKS; slot++) {
            if (slot < packs) held.packs[slot] = *reinterpret_cast<const Pack<Float, WIDTH>*>(array + places[slot]);
        }
        return held;
    }

    // Calls `visit(i)` for each i below size(), unrolled so that i can pick a register.
    template <class Visit>
    __device__ __forceinline__ void for_each(Visit visit) const {
#pragma unroll
        for (int i = 0; i < PACKS * WIDTH; i++) {
            if (i / WIDTH < packs) visit(i);
        }
    }

    template <class Result>
    __device__ __forceinline__ void store(Float* array, Result result) const {
#pragma unroll
        for (int slot = 0; slot < PACKS; slot++) {
            float values[WIDTH];
#pragma unroll
            for (int i = 0; i < WIDTH; i++) values[i] = result(slot * WIDTH + i);
            if (slot < packs) store_pack(array + places[slot], values);
        }
    }

    // Adds up the values of all who share the slice, and writes the total to partial[channel][slice].
    template <class Value>
    __device__ __forceinline__ void publish(Value own, Value* partial) const {
        const Value total = add_over_block<THREADS, BLOCK_CHANNELS>(own);
        if (exists && threadIdx.x < BLOCK_CHANNELS) partial[size_t(channel) * slices + slice] = total;
    }

   private:
    static constexpr int SHARERS = THREADS / BLOCK_CHANNELS;
    size_t places[PACKS];
    unsigned slice, slices;
    int packs = 0;
    bool exists;
};

// For a second pass. It starts where the first one ended, since that much of the array is still in the L2 cache.
__device__ __forceinline__ unsigned block_from_the_end() { return gridDim.x - 1 - blockIdx.x; }

// The total of what the slices of channel blockIdx.x published.
template <class Value>
__device__ __forceinline__ Value add_slices(const Value* partial, size_t slices) {
    Value own{};
    for (size_t slice = threadIdx.x; slice < slices; slice += THREADS) own = own + partial[blockIdx.x * slices + slice];
    return add_over_block<THREADS>(own);
}
