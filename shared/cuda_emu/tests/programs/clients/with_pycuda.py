"""PyCUDA's ways to launch: a call, a prepared call, and its arrays' own kernels."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

FACTOR = 3
module = SourceModule(f"""
    __global__ void scale(float* x) {{ x[threadIdx.x] *= {FACTOR}; }}

    __global__ void reverse(float* x) {{
        __shared__ float tile[64];
        tile[threadIdx.x] = x[threadIdx.x];
        x[threadIdx.x] = tile[63 - threadIdx.x];  // the race
    }}
""")

values = np.arange(64, dtype=np.float32)
total = gpuarray.sum(gpuarray.to_gpu(values) * 2).get()
scale = module.get_function("scale")
scale(cuda.InOut(values), block=(64, 1, 1))
x = gpuarray.to_gpu(values)
scale.prepare("P").prepared_call((1, 1), (64, 1, 1), x.gpudata)
print(values[63], x.get()[63], total)
module.get_function("reverse")(x, block=(64, 1, 1))
