"""Causal FlashAttention. A program keeps QUERIES queries of one head, and takes their keys in tiles.

The softmax is online: when a tile brings a larger score, the sums so far are rescaled to it.
"""
# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl


@triton.jit
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, tokens: int,
    SIZE: tl.constexpr, PADDED: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    # The last queries see the most keys, so they start first.
    tiles = tl.cdiv(tokens, QUERIES)
    head, first = tl.program_id(0) // tiles * tokens * SIZE, (tiles - 1 - tl.program_id(0) % tiles) * QUERIES
    query, column = first + tl.arange(0, QUERIES), tl.arange(0, PADDED)
    of_queries, is_query = head + query[:, None] * SIZE + column, (query < tokens)[:, None] & (column < SIZE)
    queries = tl.load(q + of_queries, is_query, other=0.0)

    to_base_2: tl.constexpr = 1.4426950408889634 / SIZE**0.5
    largest, total = tl.full((QUERIES,), -float("inf"), tl.float32), tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, PADDED), tl.float32)
    # Two copies of the loop are compiled. Only the second, for the tiles on the diagonal, pays for the mask.
    for is_diagonal in tl.static_range(2):
        for start in range(first * is_diagonal, first + QUERIES * is_diagonal, KEYS):
            key = start + tl.arange(0, KEYS)
            of_keys, is_key = head + key[:, None] * SIZE + column, (column < SIZE)[None, :]
            if is_diagonal:
                is_key &= (key < tokens)[:, None]
            scores = tl.dot(queries, tl.load(k + of_keys, is_key, other=0.0).T)
            if is_diagonal:
                scores = tl.where(key <= query[:, None], scores, -float("inf"))
            new_largest = tl.maximum(largest, tl.max(scores, 1) * to_base_2)
            weights, rescale = tl.exp2(scores * to_base_2 - new_largest[:, None]), tl.exp2(largest - new_largest)
            sums = tl.dot(weights.to(tl.float16), tl.load(v + of_keys, is_key, other=0.0), sums * rescale[:, None])
            largest, total = new_largest, total * rescale + tl.sum(weights, 1)
    tl.store(out + of_queries, (sums / total[:, None]).to(tl.float16), is_query)
