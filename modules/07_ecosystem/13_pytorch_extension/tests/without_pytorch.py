"""Calls the installed package's native half, with no PyTorch. It runs under the launcher."""
# mypy: ignore-errors

import importlib.util
import runpy

import numpy as np
from cuda.bindings import driver

folder = importlib.util.find_spec("cuda_kernels_torch").submodule_search_locations[0]
call = runpy.run_path(f"{folder}/native.py")["call"]


class Tensor:
    """A copy of `whole` on the device, seen as `view` of it is."""

    def __init__(self, whole, view=lambda whole: whole):
        self.whole, self.view, self.dtype, self.shape = whole, view(whole), whole.dtype, view(whole).shape
        _, self.memory = driver.cuMemAlloc(whole.nbytes)
        driver.cuMemcpyHtoD(self.memory, whole, whole.nbytes)

    def data_ptr(self):
        return int(self.memory) + self.view.ctypes.data - self.whole.ctypes.data

    def stride(self):
        return [stride // self.dtype.itemsize for stride in self.view.strides]

    def fetch(self):
        driver.cuMemcpyDtoH(self.whole, self.memory, self.whole.nbytes)
        return self.view


driver.cuInit(0)
driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
_, stream = driver.cuStreamCreate(1)
x = Tensor(np.random.default_rng(0).normal(size=(21, 9)).astype(np.float32), lambda whole: whole[1::2, 2:].T)
y = Tensor(np.zeros((7, 10), np.float32))
call("softmax", 0, int(stream), [x, y], [])
driver.cuStreamSynchronize(stream)
print(np.allclose(y.fetch(), np.exp(x.view) / np.exp(x.view).sum(1, keepdims=True)))
for wrong in np.zeros((7, 10)), np.zeros((7, 10), np.float16), np.zeros((7, 9), np.float32):
    try:
        call("softmax", 0, int(stream), [x, Tensor(wrong)], [])
    except (TypeError, ValueError) as error:
        print(type(error).__name__, error)
