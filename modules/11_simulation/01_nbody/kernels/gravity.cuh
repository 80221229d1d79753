// One body's pull on another, with G = 1. A body is a float4: x, y, z and its mass.
#pragma once

// An acceleration. The potential is needed only to watch the energy.
struct Field {
    float x, y, z;
#if POTENTIAL
    float potential;
#endif

    __device__ void operator+=(Field other) {
        x += other.x, y += other.y, z += other.z;
#if POTENTIAL
        potential += other.potential;
#endif
    }
};

// One instruction. rsqrtf() adds three more for subnormal numbers, which never come here.
__device__ float inverse_root(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// 13 instructions. `softening` is a small length, squared, that is added to every distance. It keeps close encounters
// finite, and makes a body's pull on itself 0 with no test.
__device__ void add_pull(Field& field, float4 on, float4 by, float softening) {
    const float dx = by.x - on.x, dy = by.y - on.y, dz = by.z - on.z;
    const float squared = fmaf(dx, dx, fmaf(dy, dy, fmaf(dz, dz, softening)));
    const float inverse = inverse_root(squared), depth = by.w * inverse, strength = depth * (inverse * inverse);
    field.x += dx * strength, field.y += dy * strength, field.z += dz * strength;
#if POTENTIAL
    if (squared != softening) field.potential -= depth;
#endif
}
