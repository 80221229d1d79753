// What both backward rungs of LayerNorm and RMSNorm work out.
//
// With n = (x - mean) * scale, the normalized row, and g = dy * weight:
//
//     dx = scale * (g - mean(g) - n * mean(g * n))     along each row; RMSNorm has no mean(g)
//     dweight = sum(dy * n),  dbias = sum(dy)          down each column
//
// Both leave `parts` rows of partial sums for dweight, and then as many for dbias, which column_sum.cu adds up.
#pragma once

#include "block_tree.cuh"
#include "matrix_row.cuh"
#include "statistics.cuh"

// What is added to dx. With HAS_ADDEND it is the gradient of a residual stream, which may be dx itself, and is held
// like x and dy. Without, it says whether `separate` adds to dx, which is then read as it is written, and takes no
// registers.
#if HAS_ADDEND
using Addend = Matrix<const Float>;
#else
using Addend = bool;
#endif
