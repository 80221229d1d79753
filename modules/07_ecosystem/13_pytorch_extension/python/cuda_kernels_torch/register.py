"""Registers an operator as `torch.library.custom_op` does in cube.py, but with less Python around each call."""

from collections.abc import Callable
from typing import Any

import torch

Function = Callable[..., Any]


def operator(name: str, fake: Function) -> Callable[[Function], Any]:
    """`fake` makes only the empty outputs. Nothing checks, call by call, that no output is a view of an input."""

    def register(function: Function) -> Any:
        full_name, schema = f"cuda_kernels::{name}", torch.library.infer_schema(function, mutates_args=())
        torch.library.define(full_name, schema, tags=(torch.Tag.pt2_compliant_tag,))
        torch.library.impl(full_name, "default", function)
        torch.library.register_fake(full_name, fake)
        return getattr(torch.ops.cuda_kernels, name).default

    return register
