"""C = A · Bᵀ, a tile for each program. Shared memory, swizzles, the pipeline and tensor cores come from `tl.dot`."""
# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def matmul(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
) -> None:  # fmt: skip
    # Tiles are numbered down bands of 8 rows, so that those which run together share A and B in the L2 cache.
    down, across = tl.cdiv(m, TILE_M), tl.cdiv(n, TILE_N)
    tile_m, tile_n = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, down, across, 8)
    rows, columns = tile_m * TILE_M + tl.arange(0, TILE_M), tile_n * TILE_N + tl.arange(0, TILE_N)

    # A row past the edge wraps round, which spares a mask: its sums are never stored.
    depth = tl.arange(0, TILE_K)
    of_a = a + (rows % m)[:, None] * k + depth[None, :]
    of_b = b + (columns % n)[None, :] * k + depth[:, None]
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, TILE_K):
        left = tl.load(of_a + start, depth[None, :] < k - start, other=0.0)
        right = tl.load(of_b + start, depth[:, None] < k - start, other=0.0)
        sums = tl.dot(left, right, sums)
    is_inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], sums.to(tl.float16), is_inside)
