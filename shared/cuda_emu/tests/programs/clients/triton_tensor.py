"""Triton without PyTorch: an argument is anything with `data_ptr()` and `dtype`."""

from typing import Any

import numpy as np
from cuda.bindings import driver


class Tensor:
    def __init__(self, values: Any) -> None:
        self.values, self.dtype = values, values.dtype
        _, self.memory = driver.cuMemAlloc(values.nbytes)
        driver.cuMemcpyHtoD(self.memory, values, values.nbytes)

    def data_ptr(self) -> int:
        return int(self.memory)

    def numpy(self) -> Any:
        values = np.empty_like(self.values)
        driver.cuMemcpyDtoH(values, self.memory, values.nbytes)
        return values


driver.cuInit(0)
driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])
random = np.random.default_rng(1)
