"""The cuda-kernels library as PyTorch operators, with autograd. They also answer to `torch.ops.cuda_kernels`."""

from .cube import cube
from .layers import attention, cross_entropy, layer_norm, rms_norm
from .plain import matmul, softmax

__all__ = ["attention", "cross_entropy", "cube", "layer_norm", "matmul", "rms_norm", "softmax"]
