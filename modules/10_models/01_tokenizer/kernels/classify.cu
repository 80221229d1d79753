// Gives each byte of the text its kind, so that split.cu can ask about any neighbour with one load.

#include "lookup.cuh"

__device__ bool continues_character(int byte) { return (byte & 0xc0) == 0x80; }

// UTF-8: the first byte's leading ones count the bytes, and each of the others brings six bits.
__device__ int kind_of(const Tables& tables, const uint8_t* text, int at) {
    int first = at;
    while (continues_character(text[first])) --first;
    const int length = __clz(~(unsigned(text[first]) << 24));
    int code_point = text[first] & (0x7f >> length);
    for (int i = 1; i < length; ++i) code_point = code_point << 6 | (text[first + i] & 0x3f);
    return tables.classes[code_point] | (first < at ? CONTINUES : 0);
}

// Launch: a thread for each 4 bytes.
extern "C" __global__ void classify(Tables tables, Job job) {
    const int word = thread_in_grid();
    if (4 * word >= job.bytes) return;
    const unsigned four = reinterpret_cast<const unsigned*>(job.text)[word];
    unsigned kinds = 0;
    for (int i = 0; i < 4; ++i) {
        const int byte = four >> 8 * i & 0xff;
        kinds |= (byte < 0x80 ? tables.classes[byte] : kind_of(tables, job.text, 4 * word + i)) << 8 * i;
    }
    reinterpret_cast<unsigned*>(job.kinds)[word] = kinds;
}

// The length of the longest added token that starts here, or 0.
__device__ int added_token_at(const Tables& tables, const Job& job, int at) {
    int longest = 0;
    for (unsigned node = 0, end = at; end < job.bytes;) {
        const unsigned edge = find(tables.added, node, job.text[end++]);
        if (edge == NONE) break;
        if (edge % 2) longest = end - at;
        node = edge / 2;
    }
    return longest;
}

// Turns each added token into one character. The host has seen to it that no two can overlap.
//
// Launch: a thread for each 4 bytes.
extern "C" __global__ void mark_added(Tables tables, Job job) {
    const int word = thread_in_grid();
    if (4 * word >= job.bytes) return;
    const unsigned four = reinterpret_cast<const unsigned*>(job.text)[word];
    for (int i = 0; i < 4; ++i) {
        if (!tables.begins_added[four >> 8 * i & 0xff]) continue;
        const int at = 4 * word + i, length = added_token_at(tables, job, at);
        for (int j = 0; j < length; ++j) job.kinds[at + j] = j == 0 ? EDGE : EDGE | CONTINUES;
    }
}
