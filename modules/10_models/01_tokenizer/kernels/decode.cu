// Decoding needs no search: a scan of the tokens' lengths says where the bytes of each go. `spellings` has the bytes of
// every token end to end, and `spelling_at` says where each id's begin.
//
// Launch: a thread for each id. The host has checked that the vocabulary has them all.

extern "C" __global__ void measure(const unsigned* spelling_at, const unsigned* ids, unsigned* lengths, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) lengths[i] = spelling_at[ids[i] + 1] - spelling_at[ids[i]];
}

extern "C" __global__ void decode(const char* spellings, const unsigned* spelling_at, const unsigned* ids,
                                  const unsigned* offsets, char* text, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const unsigned first = spelling_at[ids[i]], length = spelling_at[ids[i] + 1] - first, offset = offsets[i];
    for (unsigned j = 0; j < length; ++j) text[offset + j] = spellings[first + j];
}
