//! NVRTC has no C library, yet kernels written for nvcc include its headers out of habit. These stand in for them.

/// NVRTC declares the functions by itself, but not these constants. `standard_names` has the rarer ones.
const MATH: &str = "#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#endif
#ifndef NAN
#define NAN __builtin_bit_cast(float, 0x7fffffff)
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
";

const FLOAT: &str = "#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#endif
";

const HEADERS: [([&str; 2], &str); 8] = [
    (["assert.h", "cassert"], ""),
    (["float.h", "cfloat"], FLOAT),
    (["limits.h", "climits"], "#include <cuda/std/climits>\n"),
    (["math.h", "cmath"], MATH),
    (["stddef.h", "cstddef"], ""),
    (["stdint.h", "cstdint"], "#include <cuda/std/cstdint>\n"),
    (["stdio.h", "cstdio"], ""),
    (["stdlib.h", "cstdlib"], ""),
];

/// Each header's name and text.
pub(crate) fn all<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    HEADERS.into_iter().flat_map(|(names, text)| names.map(|name| (name, text)))
}
