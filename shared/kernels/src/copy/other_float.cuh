// A second type of float for kernels that store two. The host sets OTHER_FLOAT as it does FLOAT.
#pragma once

#include "floats.cuh"

#if OTHER_FLOAT == 1
#include <cuda_fp16.h>
using OtherFloat = __half;
#elif OTHER_FLOAT == 2
#include <cuda_bf16.h>
using OtherFloat = __nv_bfloat16;
#else
using OtherFloat = float;
#endif
