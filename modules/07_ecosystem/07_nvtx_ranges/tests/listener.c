// A profiler in miniature. NVTX loads it as it would Nsight, and it prints each range to stderr.
#include <stdio.h>

struct Attributes {
    unsigned short version, size;
    unsigned category, colour_type, colour, payload_type, reserved;
    unsigned long long payload;
    int message_type;
    const char* message;
};

struct Callbacks {
    size_t size;
    int (*functions_of)(int module, void**** table, unsigned* length);
};

static int push_coloured(const struct Attributes* range) {
    return fprintf(stderr, "(%s #%x", range->message, range->colour);
}
static int push(const char* name) { return fprintf(stderr, "(%s", name); }
static int pop(void) { return fprintf(stderr, ")"); }

int InitializeInjectionNvtx2(const void* (*export_table)(unsigned id)) {
    enum { CALLBACKS = 1, CORE = 1, PUSH_EX = 8, PUSH_A = 9, POP = 11 };
    void*** table;
    unsigned length;
    ((const struct Callbacks*)export_table(CALLBACKS))->functions_of(CORE, &table, &length);
    *table[PUSH_EX] = push_coloured;
    *table[PUSH_A] = push;
    *table[POP] = pop;
    return 1;
}
