// A block runs as warps: groups of 32 threads, called lanes, that are given each instruction together. Here each warp
// votes on `x[i] > 0`, which shows how its lanes would split at an `if` on that.
extern "C" __global__ void ballot(const float* x, unsigned* votes, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    // The mask names all 32 lanes, so none may return before this. Bit k of the answer is lane k's vote.
    unsigned yes = __ballot_sync(0xffffffff, i < n && x[i] > 0);
    if (i < n && threadIdx.x % 32 == 0) votes[i / 32] = yes;
}
