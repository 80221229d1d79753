// Calls a user's `solve`. It is compiled before their file, so that none of their macros can change it, and it includes
// no header whose names might clash with theirs.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <type_traits>

namespace lesson_solve {

// Stands for a pointer to any type that suits the array: `int` for `unsigned`, or `float2` for pairs of floats.
template <int BYTES, bool IS_FLOAT>
struct Pointer {
    void* address;

    template <class T>
    operator T*() const {
        if constexpr (std::is_arithmetic<T>::value) {
            // C++ has no 16-bit float, so an integer may hold one's bits.
            constexpr bool fits = sizeof(T) == BYTES && (std::is_floating_point<T>::value == IS_FLOAT || BYTES == 2);
            static_assert(fits, "a parameter of solve points to the wrong type");
        }
        return static_cast<T*>(address);
    }
};

static void* way_back[5];
static char reason[1024];

// Returns why the call failed, or null.
template <class Call>
__attribute__((noinline)) const char* guarded(Call call) {
    if (__builtin_setjmp(way_back)) return reason;
    try {
        call();
    } catch (const std::exception& error) {
        snprintf(reason, sizeof reason, "solve threw an exception: %s", error.what());
        return reason;
    } catch (...) {
        return "solve threw an exception";
    }
    const cudaError_t error = cudaPeekAtLastError();
    if (error == cudaSuccess) return nullptr;
    snprintf(reason, sizeof reason, "a launch or CUDA call in solve failed: %s", cudaGetErrorString(error));
    return reason;
}

}  // namespace lesson_solve

// The linker puts these in place of the real ones, which would end the lesson before it has said what went wrong. The
// usual macro for checking errors calls `exit`.
extern "C" __attribute__((noinline)) void __wrap_exit(int status) {
    snprintf(lesson_solve::reason, sizeof lesson_solve::reason, "solve called exit(%d)", status);
    __builtin_longjmp(lesson_solve::way_back, 1);
}

extern "C" cudaError_t __wrap_cudaDeviceReset() { return cudaDeviceSynchronize(); }

// Leaves nothing of this call for the next to find.
extern "C" void lesson_end_solve() {
    cudaGetLastError();
    fflush(stdout);
}
