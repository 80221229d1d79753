// A kernel is a function that many threads run at once. `__global__` marks it as one, and `extern "C"` keeps its name
// as written, so that the host can look it up.
extern "C" __global__ void hello() {
    // Every thread runs this same line. All that tells them apart is their block's number, and their own within it.
    printf("Hello from block %u, thread %u\n", blockIdx.x, threadIdx.x);
}
