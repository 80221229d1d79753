// Two ways to scramble a number. They differ in what they compute, and cost the same.
#pragma once

__device__ inline unsigned even_path(unsigned value, int rounds) {
    for (int round = 0; round < rounds; ++round) value = (value ^ (value >> 15)) * 1664525 + 1;
    return value;
}

__device__ inline unsigned odd_path(unsigned value, int rounds) {
    for (int round = 0; round < rounds; ++round) value = (value ^ (value >> 11)) * 22695477 + 7;
    return value;
}
