// The brightness of a pixel of CHANNELS samples, which the host defines. Alpha is ignored.
#pragma once

// The weights of ITU-R BT.601 (0.299, 0.587 and 0.114) in 65536ths, so the result is the same on every device.
__device__ __forceinline__ unsigned char luma(const unsigned char* pixel) {
    if constexpr (CHANNELS < 3) {
        return pixel[0];
    } else {
        return (19595u * pixel[0] + 38470u * pixel[1] + 7471u * pixel[2] + 32768u) >> 16;
    }
}
