"""A program keeps a row in registers, so memory is read once. `tl.max` and `tl.sum` become shuffles and barriers."""
# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    start, column = tl.program_id(0) * columns, tl.arange(0, BLOCK)  # BLOCK must be a power of two.
    row = tl.load(x + start + column, column < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + start + column, powers * (1 / tl.sum(powers)), column < columns)
