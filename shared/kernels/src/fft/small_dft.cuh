// Forward transforms of any length up to 32 that one thread holds. As in small_fft.cuh, every index and twiddle is
// known when compiling.
#pragma once

#include "small_fft.cuh"

// cos and sin of each LENGTH-th of a turn, by their Taylor series, which the compiler works out.
template <unsigned LENGTH>
struct Turns {
    float cosine[LENGTH] = {}, sine[LENGTH] = {};

    __device__ constexpr Turns() {
        for (unsigned k = 0; k < LENGTH; k++) {
            double sums[2] = {}, term = 1;
            for (int power = 0; power < 48; power++) {
                sums[power % 2] += power % 4 < 2 ? term : -term;
                term *= 6.283185307179586477 * k / LENGTH / (power + 1);
            }
            cosine[k] = sums[0], sine[k] = sums[1];
        }
    }
};

__device__ constexpr unsigned least_factor(unsigned n, unsigned from = 2) {
    return n % from == 0 ? from : least_factor(n, from + 1);
}

// The greatest power of `prime` that divides n.
__device__ constexpr unsigned power_in(unsigned n, unsigned prime) {
    return n % prime ? 1 : prime * power_in(n / prime, prime);
}

template <unsigned LENGTH>
__device__ __forceinline__ void small_dft(float2 (&v)[LENGTH]) {
    constexpr unsigned PRIME = least_factor(LENGTH), POWER = power_in(LENGTH, PRIME);
    constexpr Turns<LENGTH> TURNS;
    if constexpr (PRIME == 2 && POWER == LENGTH) {
        small_fft(v);
    } else if constexpr (PRIME == LENGTH) {
        // By the definition. Points j and LENGTH - j share a cosine and a sine, and so do those two frequencies.
        float2 sums[LENGTH / 2], differences[LENGTH / 2];
        const float2 first = v[0];
#pragma unroll
        for (unsigned j = 0; j < LENGTH / 2; j++) {
            sums[j] = v[j + 1] + v[LENGTH - 1 - j], differences[j] = v[j + 1] - v[LENGTH - 1 - j];
            v[0] = v[0] + sums[j];
        }
#pragma unroll
        for (unsigned k = 1; k < (LENGTH + 1) / 2; k++) {
            float2 even = first, odd = {};
#pragma unroll
            for (unsigned j = 0; j < LENGTH / 2; j++) {
                const float cosine = TURNS.cosine[(j + 1) * k % LENGTH], sine = TURNS.sine[(j + 1) * k % LENGTH];
                even.x += cosine * sums[j].x, even.y += cosine * sums[j].y;
                odd.x += sine * differences[j].y, odd.y -= sine * differences[j].x;
            }
            v[k] = even + odd, v[LENGTH - k] = even - odd;
        }
    } else {
        // P transforms of Q points, and then Q of P. If P and Q have no common factor, the points can be so numbered
        // that no twiddles stand between the two (Good and Thomas).
        constexpr bool COPRIME = POWER != LENGTH;
        constexpr unsigned P = COPRIME ? POWER : PRIME, Q = LENGTH / P;
        float2 rows[P][Q], columns[Q][P];
#pragma unroll
        for (unsigned p = 0; p < P; p++) {
#pragma unroll
            for (unsigned q = 0; q < Q; q++) rows[p][q] = v[(q * P + p * (COPRIME ? Q : 1)) % LENGTH];
            small_dft(rows[p]);
#pragma unroll
            for (unsigned q = 0; q < Q; q++) {
                const float2 turn = {TURNS.cosine[p * q], -TURNS.sine[p * q]};
                columns[q][p] = COPRIME || p * q == 0 ? rows[p][q] : rows[p][q] * turn;
            }
        }
#pragma unroll
        for (unsigned q = 0; q < Q; q++) small_dft(columns[q]);
#pragma unroll
        for (unsigned k = 0; k < LENGTH; k++) v[k] = columns[k % Q][COPRIME ? k % P : k / Q];
    }
}

// As apply_twiddles, for any length. Every second power of two is a square, which costs a tenth of a sine.
template <bool HAS_FIRST, unsigned LENGTH>
__device__ __forceinline__ void turn_points(float2 (&v)[LENGTH], unsigned first, unsigned step, unsigned n) {
    float2 w[LENGTH], factor;
    if constexpr (HAS_FIRST) v[0] = v[0] * (w[0] = twiddle(first, n, FORWARD));
#pragma unroll
    for (unsigned r = 1; r < LENGTH; r++) {
        const unsigned bit = r >= 16 ? 16 : r >= 8 ? 8 : r >= 4 ? 4 : r >= 2 ? 2 : 1;
        if (r == bit) factor = r == 2 || r == 8 ? factor * factor : twiddle(r * step, n, FORWARD);
        w[r] = r == bit && !HAS_FIRST ? factor : w[r - bit] * factor;
        v[r] = v[r] * w[r];
    }
}
