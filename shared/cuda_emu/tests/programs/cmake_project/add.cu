__device__ void add_one(int* total) { atomicAdd(total, 1); }
