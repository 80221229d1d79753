"""The same product through tensor descriptors. Hopper's copy engine (TMA) then finds the addresses and minds the edges.

There is a program for each multiprocessor, which takes tile after tile, so the descriptors are made once. `flatten`
joins the two loops into one pipeline: the next tile's loads start while this tile is stored.
"""
# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def tensor_copies(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
) -> None:  # fmt: skip
    of_a = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE_M, TILE_K])
    of_b = tl.make_tensor_descriptor(b, [n, k], [k, 1], [TILE_N, TILE_K])
    of_c = tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE_M, TILE_N])
    down, across = tl.cdiv(m, TILE_M), tl.cdiv(n, TILE_N)
    for tile in tl.range(tl.program_id(0), down * across, tl.num_programs(0), flatten=True):
        tile_m, tile_n = tl.swizzle2d(tile // across, tile % across, down, across, 8)
        top, left = tile_m * TILE_M, tile_n * TILE_N
        sums = tl.zeros((TILE_M, TILE_N), tl.float32)
        for start in range(0, k, TILE_K):
            sums = tl.dot(of_a.load([top, start]), of_b.load([left, start]).T, sums)
        of_c.store([top, left], sums.to(tl.float16))
