// A checksum for each part of an array, by which a change to it shows with no copy of it.
//
// Launch: a block for each part of `part_bytes`, which is a multiple of 4. `sums` has a word for each block, and one
// more, which is set unless the array holds one value throughout. All must be zero.

extern "C" __global__ void checksums(const unsigned char* bytes, size_t size, size_t part_bytes,
                                     unsigned long long* sums) {
    const auto word_at = [&](size_t at) {
        if (at + 4 <= size) return *reinterpret_cast<const unsigned*>(bytes + at);
        unsigned word = 0;
        for (size_t i = at; i < size; i++) word = word << 8 | bytes[i];
        return word;
    };
    const size_t start = blockIdx.x * part_bytes, end = min(size, start + part_bytes);
    const unsigned first = word_at(0);
    unsigned long long sum = 0;
    bool varies = false;
    for (size_t at = start + 4 * threadIdx.x; at < end; at += 4 * blockDim.x) {
        const unsigned word = word_at(at);
        // With its place mixed in, words that trade places change the sum too.
        const unsigned long long mixed = (word + (at << 30)) * 0x9e3779b97f4a7c15;
        sum += (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9;
        varies |= word != first && at + 4 <= size;
    }
    atomicAdd(&sums[blockIdx.x], sum);
    if (varies) sums[gridDim.x] = 1;
}
