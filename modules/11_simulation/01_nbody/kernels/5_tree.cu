// Barnes and Hut's method: from far enough away, a group of bodies pulls as one body at its centre of mass.
//
// The bodies are sorted along a curve that fills space, so that any run of them is a compact group. Each 32 make a
// leaf, and each four nodes a parent. Such a tree needs no pointers: node i has the children 4i + 1 to 4i + 4. A leaf's
// bodies are neighbours and would open much the same nodes, so their warp walks the tree together, and never diverges.

#include "gravity.cuh"
#include "warp.cuh"

constexpr int BITS = 10;

// A ball that holds some bodies.
struct __align__(16) Node {
    float4 centre;  // Of mass, and the mass.
    float radius;
};

__device__ float squared_distance(float4 a, float4 b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z);
}

// Gives each body its place along Hilbert's curve, which never jumps. Launch: a thread for each body.
extern "C" __global__ void place_on_curve(const float4* bodies, int count, float middle_x, float middle_y,
                                          float middle_z, float size, unsigned* keys, int* names) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    // A box round all the bodies would be coarse as soon as one escaped. So those outside the first box follow in one
    // that is eight times as wide, and so on.
    const float3 place{bodies[i].x - middle_x, bodies[i].y - middle_y, bodies[i].z - middle_z};
    unsigned box = 0;
    float reach = 4 * size;
    while (box != 3 && fmaxf(fmaxf(fabsf(place.x), fabsf(place.y)), fabsf(place.z)) > reach) box++, reach *= 8;
    const auto cell = [&](float x) { return unsigned(__saturatef(0.5f + 0.5f * x / reach) * 1023.9f); };
    unsigned axes[3] = {cell(place.x), cell(place.y), cell(place.z)};

    // The curve enters each octant turned or mirrored. Undo that from the top down (Skilling, 2004).
    unsigned gray = 0;
    for (int bit = BITS - 1; bit >= 0; bit--) {
        const unsigned lower = (1 << bit) - 1;
#pragma unroll
        for (unsigned& axis : axes) {
            const unsigned is_high = axis >> bit & 1, swapped = is_high ? 0 : (axes[0] ^ axis) & lower;
            axis ^= swapped, axes[0] ^= is_high ? lower : swapped;
            gray = gray << 1 | is_high;
        }
    }
    // What is left is the place in Gray's code.
    for (int shift = 1; shift < 3 * BITS; shift *= 2) gray ^= gray >> shift;
    keys[i] = box << 3 * BITS | gray, names[i] = i;
}

// Puts the bodies in order, with massless copies of the last after them. Launch: a warp for each leaf.
extern "C" __global__ void make_leaves(const float4* bodies, const int* order, int count, float4* sorted,
                                       Node* leaves) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 body = bodies[order[min(i, count - 1)]];
    if (i >= count) body.w = 0;
    sorted[i] = body;
    const float mass = warp_sum(body.w), share = mass > 0 ? body.w / mass : 0;
    const float4 centre{warp_sum(share * body.x), warp_sum(share * body.y), warp_sum(share * body.z), mass};
    const float radius = sqrtf(warp_max(squared_distance(body, centre)));
    if (threadIdx.x % WARP_SIZE == 0) leaves[i / WARP_SIZE].centre = centre, leaves[i / WARP_SIZE].radius = radius;
}

// One level, whose nodes run from `first` to 4 * first. Launch: a thread for each.
extern "C" __global__ void make_parents(Node* nodes, int first) {
    const int node = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (node > 4 * first) return;
    const auto& children = reinterpret_cast<const Node(&)[4]>(nodes[4 * node + 1]);
    float4 centre{};
    float radius = 0;
    for (const Node& child : children) centre.w += child.centre.w;
    for (const Node& child : children) {
        const float share = centre.w > 0 ? child.centre.w / centre.w : 0;
        centre.x += share * child.centre.x, centre.y += share * child.centre.y, centre.z += share * child.centre.z;
    }
    for (const Node& child : children) {
        if (child.centre.w) radius = fmaxf(radius, sqrtf(squared_distance(child.centre, centre)) + child.radius);
    }
    nodes[node].centre = centre, nodes[node].radius = radius;
}

// A node is opened if its radius is `opening` times its distance or more. Launch: a thread for each of `sorted`.
extern "C" __global__ void tree(const float4* __restrict__ sorted, const Node* __restrict__ nodes, const int* order,
                                Field* fields, int count, int first_leaf, float opening, float softening) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i / WARP_SIZE * WARP_SIZE >= count) return;
    const float4 own = sorted[i];
    Field field{};
    int node = 0;
    do {
        const float4 centre = nodes[node].centre;
        const float radius = nodes[node].radius, reach = opening * opening * squared_distance(own, centre);
        if (!__any_sync(ALL_LANES, centre.w && radius * radius >= reach)) {
            add_pull(field, own, centre, softening);
        } else if (node < first_leaf) {
            node = 4 * node + 1;
            continue;
        } else {
            const float4* leaf = sorted + (node - first_leaf) * WARP_SIZE;
#pragma unroll 8
            for (int other = 0; other < WARP_SIZE; other++) add_pull(field, own, leaf[other], softening);
        }
        // On to the next sibling, or else to the parent's. That needs no stack.
        while (node != 0 && node % 4 == 0) node = node / 4 - 1;
        node += node != 0;
    } while (node != 0);
    if (i < count) fields[order[i]] = field;
}
