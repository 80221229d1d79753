//! nvcc includes much of the C library before every source, and NVRTC none of it. These are the names that kernels
//! take from there, or from `stdint.h` and `float.h`, without an `#include`.

/// Each line is a name and its value.
const MACROS: &str = "INFINITY __builtin_bit_cast(float, 0x7f800000)
NAN __builtin_bit_cast(float, 0x7fc00000)
HUGE_VALF __builtin_bit_cast(float, 0x7f800000)
HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000LL)
MAXFLOAT 0x1.fffffep127f
FLT_MAX 0x1.fffffep127f
FLT_MIN 0x1p-126f
FLT_EPSILON 0x1p-23f
DBL_MAX 0x1.fffffffffffffp1023
DBL_MIN 0x1p-1022
DBL_EPSILON 0x1p-52
CHAR_BIT 8
CHAR_MIN (char(-1) < 0 ? -128 : 0)
CHAR_MAX (char(-1) < 0 ? 127 : 255)
SCHAR_MIN (-128)
SCHAR_MAX 127
UCHAR_MAX 255
SHRT_MIN (-32768)
SHRT_MAX 32767
USHRT_MAX 65535
INT_MIN (-0x7fffffff - 1)
INT_MAX 0x7fffffff
UINT_MAX 0xffffffffU
LONG_MIN (-0x7fffffffffffffffL - 1)
LONG_MAX 0x7fffffffffffffffL
ULONG_MAX 0xffffffffffffffffUL
LLONG_MIN (-0x7fffffffffffffffLL - 1)
LLONG_MAX 0x7fffffffffffffffLL
ULLONG_MAX 0xffffffffffffffffULL
INT32_MIN (-0x7fffffff - 1)
INT32_MAX 0x7fffffff
UINT32_MAX 0xffffffffU
INT64_MIN (-0x7fffffffffffffffLL - 1)
INT64_MAX 0x7fffffffffffffffLL
UINT64_MAX 0xffffffffffffffffULL
SIZE_MAX 0xffffffffffffffffULL
RAND_MAX 0x7fffffff
NULL nullptr";

/// Each is also there as a float: `M_PIf`.
const NUMBERS: &str = "M_E 2.7182818284590452354
M_LOG2E 1.4426950408889634074
M_LOG10E 0.43429448190325182765
M_LN2 0.69314718055994530942
M_LN10 2.30258509299404568402
M_PI 3.14159265358979323846
M_PI_2 1.57079632679489661923
M_PI_4 0.78539816339744830962
M_1_PI 0.31830988618379067154
M_2_PI 0.63661977236758134308
M_2_SQRTPI 1.12837916709551257390
M_SQRT2 1.41421356237309504880
M_SQRT1_2 0.70710678118654752440";

/// They agree with `cuda/std/cstdint`, which a source may still include.
const TYPES: &str = "int8_t signed char
int16_t short
int32_t int
int64_t long long
uint8_t unsigned char
uint16_t unsigned short
uint32_t unsigned
uint64_t unsigned long long
intptr_t long long
uintptr_t unsigned long long
size_t decltype(sizeof(0))
ptrdiff_t long
ssize_t long
ushort unsigned short
uint unsigned
ulong unsigned long";

/// The functions that NVRTC has, but not in `std`.
const FUNCTIONS: &str = "abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 \
    fabs fdim floor fma fmax fmin fmod frexp hypot ilogb isfinite isinf isnan ldexp lgamma llrint llround log log10 \
    log1p log2 logb lrint lround memcpy memset modf nearbyint nextafter pow printf remainder rint round scalbn signbit \
    sin sinh sqrt tan tanh tgamma trunc";

/// For the cache's key.
pub(crate) const TABLES: [&str; 4] = [MACROS, NUMBERS, TYPES, FUNCTIONS];

/// Lines of C++ that define the standard names which a compiler's log calls unknown.
pub(crate) fn missed_in(log: &str) -> impl Iterator<Item = String> {
    log.lines().filter_map(|line| {
        let (_, error) = line.split_once("error: ")?;
        if let Some(member) = error.strip_prefix("namespace \"std\" has no member \"") {
            return in_std(member.split('"').next()?);
        }
        let name = error.strip_prefix("the global scope has no ").or(error.strip_suffix(" is undefined"));
        global(name.or(error.strip_suffix(" is not a type name"))?.split('"').nth(1)?)
    })
}

fn global(name: &str) -> Option<String> {
    let as_float = || Some(format!("{}f", look_up(NUMBERS, name.strip_suffix('f')?)?));
    match look_up(MACROS, name).or(look_up(NUMBERS, name)).map(str::to_owned).or_else(as_float) {
        Some(value) => Some(format!("#define {name} {value}\n")),
        None => look_up(TYPES, name).map(|meaning| format!("using {name} = {meaning};\n")),
    }
}

fn in_std(name: &str) -> Option<String> {
    if name == "numeric_limits" {
        return Some("#include <cuda/std/limits>\nnamespace std { using cuda::std::numeric_limits; }\n".into());
    } else if let Some(meaning) = look_up(TYPES, name) {
        return Some(format!("namespace std {{ using {name} = {meaning}; }}\n"));
    }
    let is_known = |name: &str| FUNCTIONS.split(' ').any(|function| function == name);
    (is_known(name) || name.strip_suffix('f').is_some_and(is_known))
        .then(|| format!("namespace std {{ using ::{name}; }}\n"))
}

fn look_up(table: &'static str, name: &str) -> Option<&'static str> {
    table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
}
