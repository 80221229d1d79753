// A step of leapfrog is half a kick, a drift, new forces, and the other half of the kick. It is the same run backwards,
// so its errors in energy swing about and do not add up, as Euler's do. One step's last half joins the next one's
// first.
//
// Launch: a thread for each body.

#include "gravity.cuh"

extern "C" __global__ void leapfrog(const Field* fields, float3* velocities, float4* bodies, int count, float kick,
                                    float drift) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    float3& v = velocities[i];
    v.x += kick * fields[i].x, v.y += kick * fields[i].y, v.z += kick * fields[i].z;
    bodies[i].x += drift * v.x, bodies[i].y += drift * v.y, bodies[i].z += drift * v.z;
}
