"""A program is a whole block. It works on BLOCK elements at once, and Triton deals them out to the threads."""
# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def add(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    is_inside = at < n
    tl.store(c + at, tl.load(a + at, is_inside) + tl.load(b + at, is_inside), is_inside)
