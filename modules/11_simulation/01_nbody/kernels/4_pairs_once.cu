// Newton's third law: a pair's two pulls share their distance, so both together take 17 instructions, and not 26.
//
// The catch is that the second pull belongs to another thread's body. So a warp keeps a group of bodies in its
// registers, and passes 32 visitors round its lanes. Each carries its own sum, and is home again after 32 steps. Many
// warps add to each body, with atomics, so the last bits vary from run to run.
//
// Launch: blocks of one warp, in a column for each GROUP bodies and columns / 2 + 1 rows. The fields start as zeros.

#include "gravity.cuh"

constexpr int BODIES = 8, GROUP = 32 * BODIES;

__device__ void from_next_lane(float& value) { value = __shfl_sync(~0u, value, threadIdx.x + 1); }

__device__ void add_atomically(Field& to, Field part) {
    atomicAdd(&to.x, part.x), atomicAdd(&to.y, part.y), atomicAdd(&to.z, part.z);
}

extern "C" __global__ void __launch_bounds__(32)
    pairs_once(const float4* bodies, Field* fields, int count, float softening) {
    const auto body = [=](int i) { return i < count ? bodies[i] : float4{}; };
    const int start = blockIdx.x * GROUP + threadIdx.x;
    float4 own[BODIES];
    Field on_own[BODIES] = {};
#pragma unroll
    for (int k = 0; k < BODIES; k++) own[k] = body(start + 32 * k);

    // The groups stand in a circle, and each meets those in the half ahead of it. It also meets itself, and perhaps
    // the one opposite, which meets it in turn. Those two pull one way only.
    const int visitors = (blockIdx.x + blockIdx.y) % gridDim.x * GROUP;
    const bool both_ways = 2 * blockIdx.y % gridDim.x != 0;
    for (int first = visitors; first < min(visitors + GROUP, count); first += 32) {
        float4 other = body(first + threadIdx.x);
        Field on_other{};
#pragma unroll 2
        for (int step = 0; step < 32; step++) {
#pragma unroll
            for (int k = 0; k < BODIES; k++) {
                const float dx = other.x - own[k].x, dy = other.y - own[k].y, dz = other.z - own[k].z;
                const float inverse = inverse_root(fmaf(dx, dx, fmaf(dy, dy, fmaf(dz, dz, softening))));
                const float cubed = inverse * inverse * inverse, there = other.w * cubed, back = own[k].w * cubed;
                on_own[k].x += dx * there, on_own[k].y += dy * there, on_own[k].z += dz * there;
                on_other.x -= dx * back, on_other.y -= dy * back, on_other.z -= dz * back;
            }
            from_next_lane(other.x), from_next_lane(other.y), from_next_lane(other.z), from_next_lane(other.w);
            from_next_lane(on_other.x), from_next_lane(on_other.y), from_next_lane(on_other.z);
        }
        if (both_ways && first + threadIdx.x < count) add_atomically(fields[first + threadIdx.x], on_other);
    }
#pragma unroll
    for (int k = 0; k < BODIES; k++) {
        if (start + 32 * k < count) add_atomically(fields[start + 32 * k], on_own[k]);
    }
}
