// A process is a sparse matrix with a row for each action of each state, and a column for each next state. One sweep of
// value iteration is its product with the values, and a maximum over each state's rows:
//
//     V'(s) = the most, over actions a, of  reward(s, a) + discount * the sum of chance(s, a, next) * V(next)
//
// In CSR a state's entries lie together, so the lanes of a warp read places that are far apart.
//
// Launch: a thread for each state.

extern "C" __global__ void csr(const int* first_row, const int* first_entry, const float* rewards, const int* next,
                               const float* chances, int states, float discount, const float* values, float* swept) {
    const int state = blockIdx.x * blockDim.x + threadIdx.x;
    if (state >= states) return;
    float best = first_row[state] == first_row[state + 1] ? 0 : -INFINITY;  // With no action, the episode is over.
    for (int row = first_row[state]; row < first_row[state + 1]; row++) {
        float ahead = 0;
        for (int at = first_entry[row]; at < first_entry[row + 1]; at++) ahead += chances[at] * values[next[at]];
        best = fmaxf(best, rewards[row] + discount * ahead);
    }
    swept[state] = best;
}
