// Every thread adds its one product to the result. A plain `*result += ...` would lose updates, since threads would
// overwrite each other's. An atomic addition loses none, but those to one address take place one after another.
//
// Launch: blocks of 256 threads, one for each 256 elements. `result` must start at zero, in every rung.

extern "C" __global__ void per_element(const float* a, const float* b, float* result, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(result, a[i] * b[i]);
}
