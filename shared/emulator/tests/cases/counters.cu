// clang-format off
// `counts`: global load requests and sectors, global store requests and sectors, and shared load wavefronts.
// One warp makes one kind of access; lane t touches element INDEX of an array of BYTES-wide elements.
#define KERNEL extern "C" __global__ void k(const unsigned* in, unsigned* out)
template <int BYTES> struct alignas(BYTES) Element { unsigned word[BYTES / 4]; };
template <int BYTES> __device__ unsigned fold(Element<BYTES> e) {
    unsigned x = 0;
    for (unsigned w : e.word) x ^= w;
    return x;
}
#define GLOBAL_LOAD(BYTES, INDEX, ACTIVE) \
    KERNEL { unsigned t = threadIdx.x; if (ACTIVE) out[t] = fold(((const Element<BYTES>*)in)[INDEX]); }
#define GLOBAL_STORE(BYTES, INDEX, ACTIVE) \
    KERNEL { unsigned t = threadIdx.x; if (ACTIVE) ((Element<BYTES>*)out)[INDEX] = {{t}}; }
#define SHARED_LOAD(BYTES, INDEX, ACTIVE) KERNEL { \
    __shared__ __align__(1024) unsigned s[4096]; \
    unsigned t = threadIdx.x; \
    for (unsigned i = t; i < 4096; i += 32) s[i] = i * i; \
    __syncthreads(); \
    if (ACTIVE) out[t] = fold(((const Element<BYTES>*)s)[INDEX]); }

#define NARROW(T, INDEX, ACTIVE) KERNEL { __shared__ __align__(1024) unsigned s[4096]; unsigned t = threadIdx.x; for (unsigned i = t; i < 4096; i += 32) s[i] = i * i; __syncthreads(); if (ACTIVE) ((T*)out)[INDEX] = ((const T*)s)[INDEX] + ((const T*)in)[INDEX]; }
#define LDM(N, REGS, INDEX) KERNEL { __shared__ __align__(1024) unsigned s[4096]; unsigned t = threadIdx.x, r[4] = {}; for (unsigned i = t; i < 4096; i += 32) s[i] = i * i; __syncthreads(); asm volatile("ldmatrix.sync.aligned.m8n8." N ".shared.b16 " REGS ", [%4];" : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]) : "r"((unsigned)__cvta_generic_to_shared(s + 4 * (INDEX))) : "memory"); out[t] = r[0] ^ r[1] ^ r[2] ^ r[3]; }

//# global_load_unit block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(4, t, 1)
//# global_store_unit block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(4, t, 1)
//# global_store_offset block=[32,1,1] counts=[0,0,1,5,0]
GLOBAL_STORE(4, t + 1, 1)
//# global_load_stride2 block=[32,1,1] counts=[1,8,1,4,0]
GLOBAL_LOAD(4, 2 * t, 1)
//# global_load_stride3 block=[32,1,1] counts=[1,12,1,4,0]
GLOBAL_LOAD(4, 3 * t, 1)
//# global_store_stride3 block=[32,1,1] counts=[0,0,1,12,0]
GLOBAL_STORE(4, 3 * t, 1)
//# global_store_stride32 block=[32,1,1] counts=[0,0,1,32,0]
GLOBAL_STORE(4, 32 * t, 1)
//# global_load_reversed block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(4, 31 - t, 1)
//# global_load_half_warp block=[32,1,1] counts=[1,2,1,2,0]
GLOBAL_LOAD(4, t, t < 16)
//# global_store_half_warp block=[32,1,1] counts=[0,0,1,2,0]
GLOBAL_STORE(4, t, t < 16)
//# global_store_odd_lanes block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(4, t, t & 1)
//# global_load_unit8 block=[32,1,1] counts=[1,8,1,4,0]
GLOBAL_LOAD(8, t, 1)
//# global_load_unit16 block=[32,1,1] counts=[1,16,1,4,0]
GLOBAL_LOAD(16, t, 1)
//# global_store_unit16 block=[32,1,1] counts=[0,0,1,16,0]
GLOBAL_STORE(16, t, 1)
//# global_store_stride2_16 block=[32,1,1] counts=[0,0,1,32,0]
GLOBAL_STORE(16, 2 * t, 1)
//# global_load_offset8 block=[32,1,1] counts=[1,9,1,4,0]
GLOBAL_LOAD(8, t + 3, 1)
//# global_load_tile block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(4, t / 8 * 64 + t % 8, 1)
//# global_store_tile block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(4, t / 8 * 64 + t % 8, 1)
//# global_load_two_words block=[32,1,1] counts=[1,2,1,4,0]
GLOBAL_LOAD(4, t / 16 * 100, 1)
//# shared_unit block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t, 1)
//# shared_stride3 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, 3 * t, 1)
//# shared_stride8 block=[32,1,1] counts=[0,0,1,4,8]
SHARED_LOAD(4, 8 * t, 1)
//# shared_padded_column block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, 33 * t, 1)
//# shared_swizzled_column block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, 32 * t + (5 ^ t), 1)
//# shared_broadcast block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t / 32, 1)
//# shared_column_five_lanes block=[32,1,1] counts=[0,0,1,1,5]
SHARED_LOAD(4, 32 * t, t < 5)
//# shared_unit8 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t, 1)
//# shared_stride2_8 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(8, 2 * t, 1)
//# shared_pairs8 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t / 2, 1)
//# shared_halves_alike8 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t % 16, 1)
//# shared_column8 block=[32,1,1] counts=[0,0,1,4,32]
SHARED_LOAD(8, 16 * t, 1)
//# shared_broadcast8 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t / 32, 1)
//# shared_half_warp8 block=[32,1,1] counts=[0,0,1,2,1]
SHARED_LOAD(8, t, t < 16)
//# shared_unit16 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t, 1)
//# shared_stride2_16 block=[32,1,1] counts=[0,0,1,4,8]
SHARED_LOAD(16, 2 * t, 1)
//# shared_pairs16 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 2, 1)
//# shared_quads16 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 4, 1)
//# shared_quarters_alike16 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t % 8, 1)
//# shared_eighths16 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 8, 1)
//# shared_broadcast16 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 32, 1)
//# shared_column16 block=[32,1,1] counts=[0,0,1,4,32]
SHARED_LOAD(16, 8 * t, 1)
//# shared_padded_column16 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, 9 * t, 1)
//# shared_alternating16 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 4 * 2 + t % 2, 1)
//# shared_quarter_warp16 block=[32,1,1] counts=[0,0,1,1,1]
SHARED_LOAD(16, t, t < 8)
//# global_load4_0 block=[32,1,1] counts=[1,2,1,4,0]
GLOBAL_LOAD(4, t % 16, 1)
//# global_load4_1 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(4, t % 8, 1)
//# global_load4_2 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(4, t / 32, 1)
//# global_load4_3 block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(4, t, t >= 5)
//# global_load4_4 block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(4, (t * 7) % 32, 1)
//# global_load4_5 block=[32,1,1] counts=[1,2,1,4,0]
GLOBAL_LOAD(4, t / 2, t >= 5)
//# global_load4_6 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(4, t / 2 % 8, t % 4 < 2)
//# global_load4_7 block=[32,1,1] counts=[1,2,1,2,0]
GLOBAL_LOAD(4, t / 2 * 16, t == 0 || t == 31)
//# global_load4_8 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(4, t / 2 % 8, 1)
//# global_load8_9 block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(8, t % 16, 1)
//# global_load8_10 block=[32,1,1] counts=[1,2,1,4,0]
GLOBAL_LOAD(8, t % 8, 1)
//# global_load8_11 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(8, t / 32, 1)
//# global_load8_12 block=[32,1,1] counts=[1,6,1,4,0]
GLOBAL_LOAD(8, t < 16 ? t / 2 : t, 1)
//# global_load8_13 block=[32,1,1] counts=[2,8,1,4,0]
GLOBAL_LOAD(8, t / 4 * 2 + t % 2, in[t + 40] & 1)
//# global_load8_14 block=[32,1,1] counts=[1,16,1,4,0]
GLOBAL_LOAD(8, t / 2 * 16, 1)
//# global_load8_15 block=[32,1,1] counts=[2,5,1,4,0]
GLOBAL_LOAD(8, in[t] % 4, 1)
//# global_load8_16 block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(8, t % 4 * 9, 1)
//# global_load8_17 block=[32,1,1] counts=[3,9,1,4,0]
GLOBAL_LOAD(8, in[t] % 4, in[t + 40] & 1)
//# global_load16_18 block=[32,1,1] counts=[1,8,1,4,0]
GLOBAL_LOAD(16, t % 16, 1)
//# global_load16_19 block=[32,1,1] counts=[1,4,1,4,0]
GLOBAL_LOAD(16, t % 8, 1)
//# global_load16_20 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(16, t / 32, 1)
//# global_load16_21 block=[32,1,1] counts=[3,21,1,4,0]
GLOBAL_LOAD(16, in[t] % 64, in[t + 40] & 1)
//# global_load16_22 block=[32,1,1] counts=[1,2,1,2,0]
GLOBAL_LOAD(16, t, t == 0 || t == 31)
//# global_load16_23 block=[32,1,1] counts=[2,8,1,4,0]
GLOBAL_LOAD(16, t / 2 % 8, in[t + 40] & 1)
//# global_load16_24 block=[32,1,1] counts=[1,8,1,4,0]
GLOBAL_LOAD(16, t / 2, 1)
//# global_load16_25 block=[32,1,1] counts=[1,4,1,2,0]
GLOBAL_LOAD(16, t, t % 16 < 4)
//# global_load16_26 block=[32,1,1] counts=[1,1,1,4,0]
GLOBAL_LOAD(16, t % 2, 1)
//# global_store4_27 block=[32,1,1] counts=[0,0,1,2,0]
GLOBAL_STORE(4, t % 16, 1)
//# global_store4_28 block=[32,1,1] counts=[0,0,1,1,0]
GLOBAL_STORE(4, t % 8, 1)
//# global_store4_29 block=[32,1,1] counts=[0,0,1,1,0]
GLOBAL_STORE(4, t / 32, 1)
//# global_store4_30 block=[32,1,1] counts=[0,0,1,2,0]
GLOBAL_STORE(4, t / 4 * 2 + t % 2, t & 1)
//# global_store4_31 block=[32,1,1] counts=[1,4,1,1,0]
GLOBAL_STORE(4, in[t] % 4, 1)
//# global_store4_32 block=[32,1,1] counts=[0,0,1,3,0]
GLOBAL_STORE(4, t < 16 ? t / 2 : t, t & 1)
//# global_store4_33 block=[32,1,1] counts=[0,0,1,8,0]
GLOBAL_STORE(4, t / 2 * 16, t % 4 < 2)
//# global_store4_34 block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(4, t, t >= 5)
//# global_store4_35 block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(4, t % 4 * 9, 1)
//# global_store8_36 block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(8, t % 16, 1)
//# global_store8_37 block=[32,1,1] counts=[0,0,1,2,0]
GLOBAL_STORE(8, t % 8, 1)
//# global_store8_38 block=[32,1,1] counts=[0,0,1,1,0]
GLOBAL_STORE(8, t / 32, 1)
//# global_store8_39 block=[32,1,1] counts=[0,0,1,2,0]
GLOBAL_STORE(8, t % 4 * 9, t == 0 || t == 31)
//# global_store8_40 block=[32,1,1] counts=[0,0,1,16,0]
GLOBAL_STORE(8, t / 2 * 16, 1)
//# global_store8_41 block=[32,1,1] counts=[0,0,1,1,0]
GLOBAL_STORE(8, t % 2, 1)
//# global_store8_42 block=[32,1,1] counts=[1,2,1,2,0]
GLOBAL_STORE(8, in[t] % 64, t == 0 || t == 31)
//# global_store8_43 block=[32,1,1] counts=[0,0,1,2,0]
GLOBAL_STORE(8, t / 2 * 16, t == 0 || t == 31)
//# global_store8_44 block=[32,1,1] counts=[2,8,1,11,0]
GLOBAL_STORE(8, in[t] % 64, in[t + 40] & 1)
//# global_store16_45 block=[32,1,1] counts=[0,0,1,8,0]
GLOBAL_STORE(16, t % 16, 1)
//# global_store16_46 block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(16, t % 8, 1)
//# global_store16_47 block=[32,1,1] counts=[0,0,1,1,0]
GLOBAL_STORE(16, t / 32, 1)
//# global_store16_48 block=[32,1,1] counts=[0,0,1,14,0]
GLOBAL_STORE(16, t, t >= 5)
//# global_store16_49 block=[32,1,1] counts=[0,0,1,16,0]
GLOBAL_STORE(16, t / 16 + t % 16 * 2, 1)
//# global_store16_50 block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(16, t, t % 8 == 0)
//# global_store16_51 block=[32,1,1] counts=[0,0,1,4,0]
GLOBAL_STORE(16, t / 2 % 8, 1)
//# global_store16_52 block=[32,1,1] counts=[0,0,1,16,0]
GLOBAL_STORE(16, t / 2 * 16, 1)
//# global_store16_53 block=[32,1,1] counts=[0,0,1,8,0]
GLOBAL_STORE(16, t / 4 * 2 + t % 2, 1)
//# shared_load4_54 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t % 16, 1)
//# shared_load4_55 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t % 8, 1)
//# shared_load4_56 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t / 32, 1)
//# shared_load4_57 block=[32,1,1] counts=[0,0,1,2,1]
SHARED_LOAD(4, t, t == 0 || t == 31)
//# shared_load4_58 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, (t * 7) % 32, t % 4 < 2)
//# shared_load4_59 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t < 16 ? t / 2 : t, 1)
//# shared_load4_60 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t / 16 + t % 16 * 2, t % 4 < 2)
//# shared_load4_61 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, (t * 7) % 32, 1)
//# shared_load4_62 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(4, t / 2 % 8, t % 8 == 0)
//# shared_load8_63 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t % 16, 1)
//# shared_load8_64 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t % 8, 1)
//# shared_load8_65 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t / 32, 1)
//# shared_load8_66 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t / 2, 1)
//# shared_load8_67 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t % 2, 1)
//# shared_load8_68 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t % 4 * 9, 1)
//# shared_load8_69 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t / 4 * 2 + t % 2, 1)
//# shared_load8_70 block=[32,1,1] counts=[0,0,1,4,16]
SHARED_LOAD(8, t / 2 * 16, 1)
//# shared_load8_71 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, (t * 7) % 32, 1)
//# shared_load8_72 block=[32,1,1] counts=[1,4,1,4,5]
SHARED_LOAD(8, in[t] % 64, 1)
//# shared_load8_73 block=[32,1,1] counts=[1,2,1,4,3]
SHARED_LOAD(8, in[t / 2] % 200, 1)
//# shared_load8_74 block=[32,1,1] counts=[1,4,1,4,2]
SHARED_LOAD(8, in[t] % 4, 1)
//# shared_load8_75 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(8, t / 16 + t % 16 * 2, 1)
//# shared_load8_76 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t < 16 ? t / 2 : t, 1)
//# shared_load8_77 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t < 16 ? t / 2 : t / 4 * 2 + t % 2, 1)
//# shared_load8_78 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t / 2 % 8, 1)
//# shared_load8_79 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t, t & 1)
//# shared_load8_80 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(8, t, t % 16 < 4)
//# shared_load8_81 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t, t % 8 == 0)
//# shared_load8_82 block=[32,1,1] counts=[1,4,1,4,2]
SHARED_LOAD(8, t, in[t + 40] & 1)
//# shared_load8_83 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t, t >= 5)
//# shared_load8_84 block=[32,1,1] counts=[0,0,1,2,1]
SHARED_LOAD(8, t, t == 0 || t == 31)
//# shared_load8_85 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t, t % 4 < 2)
//# shared_load8_86 block=[32,1,1] counts=[1,4,1,4,2]
SHARED_LOAD(8, t % 16, in[t + 40] & 1)
//# shared_load8_87 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, (t * 7) % 32, t % 8 == 0)
//# shared_load8_88 block=[32,1,1] counts=[1,4,1,4,2]
SHARED_LOAD(8, (t * 7) % 32, in[t + 40] & 1)
//# shared_load8_89 block=[32,1,1] counts=[1,4,1,4,2]
SHARED_LOAD(8, in[t] % 64, t % 4 < 2)
//# shared_load8_90 block=[32,1,1] counts=[1,4,1,4,1]
SHARED_LOAD(8, in[t] % 4, t % 8 == 0)
//# shared_load8_91 block=[32,1,1] counts=[0,0,1,2,1]
SHARED_LOAD(8, (t * 7) % 32, t == 0 || t == 31)
//# shared_load8_92 block=[32,1,1] counts=[1,2,1,2,1]
SHARED_LOAD(8, in[t] % 4, t == 0 || t == 31)
//# shared_load8_93 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(8, t < 16 ? t / 2 : t, t % 8 == 0)
//# shared_load8_94 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t % 4 * 9, t % 4 < 2)
//# shared_load8_95 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t < 16 ? t / 2 : t / 4 * 2 + t % 2, t % 8 == 0)
//# shared_load8_96 block=[32,1,1] counts=[1,2,1,4,3]
SHARED_LOAD(8, in[t / 2] % 200, t >= 5)
//# shared_load8_97 block=[32,1,1] counts=[0,0,1,4,1]
SHARED_LOAD(8, t % 2, t >= 5)
//# shared_load16_98 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t % 16, 1)
//# shared_load16_99 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t % 8, 1)
//# shared_load16_100 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 32, 1)
//# shared_load16_101 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 2, 1)
//# shared_load16_102 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t % 2, 1)
//# shared_load16_103 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t % 4 * 9, 1)
//# shared_load16_104 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 4 * 2 + t % 2, 1)
//# shared_load16_105 block=[32,1,1] counts=[0,0,1,4,16]
SHARED_LOAD(16, t / 2 * 16, 1)
//# shared_load16_106 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, (t * 7) % 32, 1)
//# shared_load16_107 block=[32,1,1] counts=[1,4,1,4,9]
SHARED_LOAD(16, in[t] % 64, 1)
//# shared_load16_108 block=[32,1,1] counts=[1,2,1,4,5]
SHARED_LOAD(16, in[t / 2] % 200, 1)
//# shared_load16_109 block=[32,1,1] counts=[1,4,1,4,4]
SHARED_LOAD(16, in[t] % 4, 1)
//# shared_load16_110 block=[32,1,1] counts=[0,0,1,4,8]
SHARED_LOAD(16, t / 16 + t % 16 * 2, 1)
//# shared_load16_111 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t < 16 ? t / 2 : t, 1)
//# shared_load16_112 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t < 16 ? t / 2 : t / 4 * 2 + t % 2, 1)
//# shared_load16_113 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 2 % 8, 1)
//# shared_load16_114 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t, t & 1)
//# shared_load16_115 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t, t % 16 < 4)
//# shared_load16_116 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t, t % 8 == 0)
//# shared_load16_117 block=[32,1,1] counts=[1,4,1,4,4]
SHARED_LOAD(16, t, in[t + 40] & 1)
//# shared_load16_118 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t, t >= 5)
//# shared_load16_119 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t, t == 0 || t == 31)
//# shared_load16_120 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t, t % 4 < 2)
//# shared_load16_121 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t % 4 * 9, t % 16 < 4)
//# shared_load16_122 block=[32,1,1] counts=[1,4,1,4,2]
SHARED_LOAD(16, in[t] % 4, t % 4 < 2)
//# shared_load16_123 block=[32,1,1] counts=[0,0,1,4,2]
SHARED_LOAD(16, t / 2 % 8, t % 8 == 0)
//# shared_load16_124 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t / 32, t == 0 || t == 31)
//# shared_load16_125 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t < 16 ? t / 2 : t, t % 16 < 4)
//# shared_load16_126 block=[32,1,1] counts=[0,0,1,4,3]
SHARED_LOAD(16, t < 16 ? t / 2 : t, t % 8 == 0)
//# shared_load16_127 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, (t * 7) % 32, t == 0 || t == 31)
//# shared_load16_128 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t % 16, t % 16 < 4)
//# shared_load16_129 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t % 4 * 9, t >= 5)
//# shared_load16_130 block=[32,1,1] counts=[0,0,1,4,4]
SHARED_LOAD(16, t < 16 ? t / 2 : t / 4 * 2 + t % 2, t >= 5)
//# shared_load16_131 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t % 4 * 9, t % 16 < 4)
//# shared_load16_132 block=[32,1,1] counts=[0,0,1,2,2]
SHARED_LOAD(16, t % 4 * 9, t == 0 || t == 31)
//# narrow_133 block=[32,1,1] counts=[1,1,1,1,1]
NARROW(unsigned char, t, 1)
//# narrow_134 block=[32,1,1] counts=[1,2,1,2,1]
NARROW(unsigned char, t * 2, 1)
//# narrow_135 block=[32,1,1] counts=[1,32,1,32,16]
NARROW(unsigned char, t * 64, 1)
//# narrow_136 block=[32,1,1] counts=[1,32,1,32,32]
NARROW(unsigned char, t * 128 + t % 2, 1)
//# narrow_137 block=[32,1,1] counts=[2,24,1,20,4]
NARROW(unsigned char, in[t] % 900, 1)
//# narrow_138 block=[32,1,1] counts=[1,2,1,2,1]
NARROW(unsigned short, t, 1)
//# narrow_139 block=[32,1,1] counts=[1,4,1,4,1]
NARROW(unsigned short, t * 2, 1)
//# narrow_140 block=[32,1,1] counts=[1,32,1,32,32]
NARROW(unsigned short, t * 64, 1)
//# narrow_141 block=[32,1,1] counts=[1,32,1,32,32]
NARROW(unsigned short, t * 128 + t % 2, 1)
//# narrow_142 block=[32,1,1] counts=[2,29,1,25,4]
NARROW(unsigned short, in[t] % 900, 1)
//# ldmatrix_143 block=[32,1,1] counts=[0,0,1,4,1]
LDM("x1", "{%0}", t)
//# ldmatrix_144 block=[32,1,1] counts=[0,0,1,4,8]
LDM("x1", "{%0}", 8 * t)
//# ldmatrix_145 block=[32,1,1] counts=[0,0,1,4,1]
LDM("x1", "{%0}", t / 2)
//# ldmatrix_146 block=[32,1,1] counts=[0,0,1,4,1]
LDM("x1", "{%0}", t / 32)
//# ldmatrix_147 block=[32,1,1] counts=[0,0,1,4,2]
LDM("x2", "{%0,%1}", t)
//# ldmatrix_148 block=[32,1,1] counts=[0,0,1,4,16]
LDM("x2", "{%0,%1}", 8 * t)
//# ldmatrix_149 block=[32,1,1] counts=[0,0,1,4,2]
LDM("x2", "{%0,%1}", t / 2)
//# ldmatrix_150 block=[32,1,1] counts=[0,0,1,4,2]
LDM("x2", "{%0,%1}", t / 32)
//# ldmatrix_151 block=[32,1,1] counts=[0,0,1,4,4]
LDM("x4", "{%0,%1,%2,%3}", t)
//# ldmatrix_152 block=[32,1,1] counts=[0,0,1,4,32]
LDM("x4", "{%0,%1,%2,%3}", 8 * t)
//# ldmatrix_153 block=[32,1,1] counts=[0,0,1,4,4]
LDM("x4", "{%0,%1,%2,%3}", t / 2)
//# ldmatrix_154 block=[32,1,1] counts=[0,0,1,4,4]
LDM("x4", "{%0,%1,%2,%3}", t / 32)
