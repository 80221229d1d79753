// Splits the text into pieces with no regular expression. An expression is matched from left to right, but whether a
// piece starts at a character turns out to depend on only a few neighbours, so every byte can decide for itself.

#include "job.cuh"

struct Text {
    const Job& job;
    int pattern, single_digits;

    __device__ bool has(int at) const { return unsigned(at) < job.bytes; }
    __device__ int class_at(int at) const { return has(at) ? job.kinds[at] & ~CONTINUES : EDGE; }
    __device__ bool continues(int at) const { return has(at) && job.kinds[at] & CONTINUES; }
    __device__ int byte(int at) const { return class_at(at) == EDGE ? 0 : job.text[at]; }
    __device__ bool ends_line(int at) const { return byte(at) == '\n' || byte(at) == '\r'; }

    // Where the character after this one starts, and the one before.
    __device__ int next(int at) const {
        do ++at;
        while (continues(at));
        return at;
    }
    __device__ int previous(int at) const {
        do --at;
        while (continues(at));
        return at;
    }

    // A mark, which is a character of the class OTHER, joins the marks or the space before it.
    __device__ bool mark_starts_piece(int at) const { return class_at(at - 1) != OTHER && byte(at - 1) != ' '; }

    // The length of the 's, 't, 'm, 'd, 're, 've or 'll that starts here, or 0. Llama 3 takes them in either case.
    __device__ int contraction(int at) const {
        if (byte(at) != '\'' || !mark_starts_piece(at)) return 0;
        if (pattern == LLAMA3 && byte(at + 1) == 0xc5 && byte(at + 2) == 0xbf) return 3;  // The long s, U+017F.
        const int to_lower = pattern == LLAMA3 ? 0x20 : 0;
        const int first = byte(at + 1) | to_lower, second = byte(at + 2) | to_lower;
        if (first == 's' || first == 't' || first == 'm' || first == 'd') return 2;
        return ((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l') ? 3 : 0;
    }

    // The first test spares nearly every letter the others.
    __device__ bool follows_contraction(int at) const {
        if (at < 2 || (job.text[at - 2] != '\'' && job.text[max(at - 3, 0)] != '\'')) return false;
        return contraction(at - 2) == 2 || contraction(at - 3) == 3;
    }
};

// 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
__device__ bool starts_for_gpt2(const Text& text, int at, int before, int here) {
    const auto stands_alone = [&](int kind) { return kind == EDGE || (kind == NUMBER && text.single_digits); };
    if (stands_alone(before) || stands_alone(here)) return true;
    if (here == WHITESPACE) {
        if (before != WHITESPACE) return true;
        // A run of whitespace leaves its last character to the word that follows.
        const int after = text.class_at(text.next(at));
        return after != WHITESPACE && !stands_alone(after);
    }
    if (here == before) return text.follows_contraction(at);
    return text.job.text[at - 1] != ' ' && !text.contraction(at - 1);
}

// (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+
// Numbers and whitespace are left to split_runs.
__device__ bool starts_for_llama3(const Text& text, int at, int before, int here) {
    if (here == OTHER) return text.mark_starts_piece(at);
    if (here != LETTER) return here == EDGE;
    if (before == LETTER) return text.follows_contraction(at);
    if (before == WHITESPACE) return text.ends_line(at - 1);
    return before != OTHER || !text.mark_starts_piece(text.previous(at));
}

// Launch: a thread for each byte. A warp's answers make one word of start_bits.
extern "C" __global__ void mark_starts(Tables tables, Job job) {
    const Text text{job, tables.pattern, tables.single_digits};
    const int at = thread_in_grid();
    bool starts = false;
    if (text.has(at) && !text.continues(at)) {
        const int before = text.class_at(at - 1), here = text.class_at(at);
        starts = tables.pattern == LLAMA3 ? starts_for_llama3(text, at, before, here)
                                          : starts_for_gpt2(text, at, before, here);
    }
    const unsigned bits = __ballot_sync(ALL_LANES, starts);
    if (lane() == 0 && text.has(at)) job.start_bits[at / WARP_SIZE] = bits;
}

// Two of Llama 3's rules are not local: digits go in threes from the first (Qwen2's go singly), and whitespace is cut
// after its last line end. So the thread at the start of such a run walks along it.
//
// Launch: a thread for each byte.
extern "C" __global__ void split_runs(Tables tables, Job job) {
    const Text text{job, tables.pattern, tables.single_digits};
    const auto mark = [&](int at) { atomicOr(job.start_bits + at / WARP_SIZE, 1u << at % WARP_SIZE); };
    int at = thread_in_grid();
    const int before = text.class_at(at - 1), here = text.class_at(at);
    if (here == before) return;
    if (here == NUMBER) {
        for (int digits = 0; text.class_at(at) == NUMBER; at = text.next(at), ++digits) {
            if (text.single_digits || digits % 3 == 0) mark(at);
        }
    } else if (here == WHITESPACE) {
        while (before == OTHER && text.ends_line(at)) ++at;  // Marks keep the line ends that follow them.
        const int first = at;
        int last_line = at;
        for (; text.class_at(at) == WHITESPACE; at = text.next(at)) {
            if (text.ends_line(at)) last_line = at + 1;
        }
        if (first < at) mark(first);
        if (last_line == at) return;
        mark(last_line);
        if (text.class_at(at) != EDGE) mark(text.previous(at));
    }
}
