// Copies a matrix into rows that start at multiples of 16 bytes, and fills their ends with zeros, which add nothing to
// a product.
//
// Launch: a thread for each four bytes of the copy.

extern "C" __global__ void pad_rows(const unsigned char* from, unsigned* to, size_t rows, size_t row_bytes,
                                    size_t padded_bytes) {
    const size_t word = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const size_t row = word * 4 / padded_bytes, byte = word * 4 % padded_bytes;
    if (row >= rows) return;
    unsigned value = 0;
    for (int i = 0; i < 4; i++) {
        if (byte + i < row_bytes) value |= unsigned(from[row * row_bytes + byte + i]) << 8 * i;
    }
    to[word] = value;
}
