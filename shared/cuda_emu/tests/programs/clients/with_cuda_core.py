"""cuda.core as its examples use it: a template, compiled to a cubin."""

import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = """
template <int FACTOR> __global__ void scale(float* x) { x[threadIdx.x] *= FACTOR; }

extern "C" __global__ void reverse(float* x) {
    __shared__ float tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    x[threadIdx.x] = tile[63 - threadIdx.x];  // the race
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
program = Program(SOURCE, code_type="c++", options=ProgramOptions(std="c++17", arch=f"sm_{device.arch}"))
module = program.compile("cubin", name_expressions=("scale<3>",))

values = np.arange(64, dtype=np.float32)
x = device.allocate(values.nbytes, stream=stream)
driver.cuMemcpyHtoDAsync(x.handle, values, values.nbytes, stream.handle)
launch(stream, LaunchConfig(grid=1, block=64), module.get_kernel("scale<3>"), x)
stream.sync()
driver.cuMemcpyDtoH(values, x.handle, values.nbytes)
print(values[63])
launch(stream, LaunchConfig(grid=1, block=64), module.get_kernel("reverse"), x)
stream.sync()
