extern __constant__ int offset;
__device__ int triple(int x);
void tally_elsewhere(int* x);

// Both files define this kernel and its variable, and the linker must keep one of each.
template <class T>
__device__ T& calls() {
    static T count;
    return count;
}
template <class T>
__global__ void tally(T* x) {
    *x += 1000 * ++calls<T>();
}
