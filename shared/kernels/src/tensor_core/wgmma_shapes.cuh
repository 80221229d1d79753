// The wgmma instruction for each type and width. Every register of sums has to be named in it, which no template can
// do, so this file is all macros. It defines, for sums of N / 2 registers:
//
//     wgmma<DOWN_A, DOWN_B>(Element, sums, a, b, add)      a and b are descriptors of tiles in shared memory
//     wgmma<DOWN_B>(Element, sums, a[4], b, add)           a is in registers
//
// k runs along a tile's rows, or, if DOWN, down its columns; only 16-bit floats can do that. The product is added to
// the sums, or if not `add`, takes their place.
#pragma once

#include "product.cuh"

// clang-format off
#define WGMMA_FOUR(SUM, i) SUM(sums[i]), SUM(sums[i + 1]), SUM(sums[i + 2]), SUM(sums[i + 3])
#define WGMMA_EIGHT(SUM, i) WGMMA_FOUR(SUM, i), WGMMA_FOUR(SUM, i + 4)
#define NAMES_8 "%0, %1, %2, %3"
#define NAMES_16 NAMES_8 ", %4, %5, %6, %7"
#define NAMES_32 NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_48 NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define NAMES_64 NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_80 NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define NAMES_96 NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_112 NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define NAMES_128 NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_144 NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define NAMES_160 NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_176 NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define NAMES_192 NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_208 NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define NAMES_224 NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define NAMES_240 NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define NAMES_256 NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define SUMS_8(SUM) WGMMA_FOUR(SUM, 0)
#define SUMS_16(SUM) SUMS_8(SUM), WGMMA_FOUR(SUM, 4)
#define SUMS_32(SUM) SUMS_16(SUM), WGMMA_EIGHT(SUM, 8)
#define SUMS_48(SUM) SUMS_32(SUM), WGMMA_EIGHT(SUM, 16)
#define SUMS_64(SUM) SUMS_48(SUM), WGMMA_EIGHT(SUM, 24)
#define SUMS_80(SUM) SUMS_64(SUM), WGMMA_EIGHT(SUM, 32)
#define SUMS_96(SUM) SUMS_80(SUM), WGMMA_EIGHT(SUM, 40)
#define SUMS_112(SUM) SUMS_96(SUM), WGMMA_EIGHT(SUM, 48)
#define SUMS_128(SUM) SUMS_112(SUM), WGMMA_EIGHT(SUM, 56)
#define SUMS_144(SUM) SUMS_128(SUM), WGMMA_EIGHT(SUM, 64)
#define SUMS_160(SUM) SUMS_144(SUM), WGMMA_EIGHT(SUM, 72)
#define SUMS_176(SUM) SUMS_160(SUM), WGMMA_EIGHT(SUM, 80)
#define SUMS_192(SUM) SUMS_176(SUM), WGMMA_EIGHT(SUM, 88)
#define SUMS_208(SUM) SUMS_192(SUM), WGMMA_EIGHT(SUM, 96)
#define SUMS_224(SUM) SUMS_208(SUM), WGMMA_EIGHT(SUM, 104)
#define SUMS_240(SUM) SUMS_224(SUM), WGMMA_EIGHT(SUM, 112)
#define SUMS_256(SUM) SUMS_240(SUM), WGMMA_EIGHT(SUM, 120)

// X0, X1, ... are the numbers of the arguments that follow the sums.
#define WGMMA_INSTRUCTION(N, TYPES, ADD, OPERANDS, OPTIONS) \
    "{ .reg .pred add; setp.ne.b32 add, %" #ADD ", 0; wgmma.mma_async.sync.aligned.m64n" #N TYPES \
    " {" NAMES_##N "}, " OPERANDS ", add" OPTIONS "; }"

#define WGMMA_FROM_SHARED(Element, TYPES, SUM, OPTIONS, N, X0, X1, X2) \
    template <bool DOWN_A = false, bool DOWN_B = false> \
    __device__ __forceinline__ void wgmma(Element, Element::Sum (&sums)[N / 2], unsigned long long a, \
                                          unsigned long long b, int add) { \
        asm volatile(WGMMA_INSTRUCTION(N, TYPES, X2, "%" #X0 ", %" #X1, OPTIONS) \
                     : SUMS_##N(SUM) : "l"(a), "l"(b), "r"(add), "n"(int(DOWN_A)), "n"(int(DOWN_B))); \
    }

#define WGMMA_FROM_REGISTERS(Element, TYPES, N, X0, X1, X2, X3, X4, X5, X6) \
    template <bool DOWN_B = false> \
    __device__ __forceinline__ void wgmma(Element, float (&sums)[N / 2], const unsigned (&a)[4], \
                                          unsigned long long b, int add) { \
        asm volatile(WGMMA_INSTRUCTION(N, TYPES, X5, "{%" #X0 ", %" #X1 ", %" #X2 ", %" #X3 "}, %" #X4, ", 1, 1, %" #X6) \
                     : SUMS_##N("+f") \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(add), "n"(int(DOWN_B))); \
    }

// The options ", 1, 1" say that neither operand is negated.
#define WGMMA_OF_16_BITS(Element, TYPES, N, X0, X1, X2, X3, X4, X5, X6) \
    WGMMA_FROM_SHARED(Element, TYPES, "+f", ", 1, 1, %" #X3 ", %" #X4, N, X0, X1, X2) \
    WGMMA_FROM_REGISTERS(Element, TYPES, N, X0, X1, X2, X3, X4, X5, X6)

#define WGMMA_WIDTH(N, X0, X1, X2, X3, X4, X5, X6) \
    WGMMA_OF_16_BITS(Fp16, "k16.f32.f16.f16", N, X0, X1, X2, X3, X4, X5, X6) \
    WGMMA_OF_16_BITS(Bf16, "k16.f32.bf16.bf16", N, X0, X1, X2, X3, X4, X5, X6) \
    WGMMA_FROM_SHARED(Tf32, "k8.f32.tf32.tf32", "+f", ", 1, 1", N, X0, X1, X2) \
    WGMMA_FROM_SHARED(Int8, "k32.s32.s8.s8", "+r", "", N, X0, X1, X2)

WGMMA_WIDTH(8, 4, 5, 6, 7, 8, 9, 10)
WGMMA_WIDTH(16, 8, 9, 10, 11, 12, 13, 14)
WGMMA_WIDTH(32, 16, 17, 18, 19, 20, 21, 22)
WGMMA_WIDTH(48, 24, 25, 26, 27, 28, 29, 30)
WGMMA_WIDTH(64, 32, 33, 34, 35, 36, 37, 38)
WGMMA_WIDTH(80, 40, 41, 42, 43, 44, 45, 46)
WGMMA_WIDTH(96, 48, 49, 50, 51, 52, 53, 54)
WGMMA_WIDTH(112, 56, 57, 58, 59, 60, 61, 62)
WGMMA_WIDTH(128, 64, 65, 66, 67, 68, 69, 70)
WGMMA_WIDTH(144, 72, 73, 74, 75, 76, 77, 78)
WGMMA_WIDTH(160, 80, 81, 82, 83, 84, 85, 86)
WGMMA_WIDTH(176, 88, 89, 90, 91, 92, 93, 94)
WGMMA_WIDTH(192, 96, 97, 98, 99, 100, 101, 102)
WGMMA_WIDTH(208, 104, 105, 106, 107, 108, 109, 110)
WGMMA_WIDTH(224, 112, 113, 114, 115, 116, 117, 118)
WGMMA_WIDTH(240, 120, 121, 122, 123, 124, 125, 126)
WGMMA_WIDTH(256, 128, 129, 130, 131, 132, 133, 134)
// clang-format on
