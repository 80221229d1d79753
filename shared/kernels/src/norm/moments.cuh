// A mean and a variance from one pass, with no large sums to cancel (Welford, 1962; Chan, Golub and LeVeque, 1979).
#pragma once

#include "statistics.cuh"

struct Moments {
    float count, mean;
    float squares;  // The sum of the squared distances from that mean.

    __device__ void add(float x) {
        const float step = x - mean;
        count += 1;
        mean += step / count;
        squares += step * (x - mean);
    }

    // The moments of two sets together: their own spreads, and that between their means.
    __device__ Moments operator+(Moments other) const {
        if (other.count == 0) return *this;
        const float step = other.mean - mean, share = other.count / (count + other.count);
        return {count + other.count, mean + step * share, squares + other.squares + count * share * step * step};
    }

    __device__ Statistics statistics() const { return centered(mean, squares / count); }
};
