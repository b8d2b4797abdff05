"""A copy of B with its rows in another order, for an order that TMA cannot follow by itself."""

import triton
import triton.language as tl

from ...indexing import flat_offsets


@triton.jit
def gather_rows_kernel(
    b_ptr: tl.tensor,
    copy_ptr: tl.tensor,  # out: [N, pitch]
    N: tl.tensor,
    K: tl.tensor,
    pitch: tl.tensor,
    b_layout: tl.tuple,  # the stride along K, and then the walk of the rows; see `problem.Matrix`
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    """One program copies one block."""
    program = tl.program_id(0).to(tl.int64)
    k_blocks = tl.cdiv(K, BLOCK_K)
    offs_n = program // k_blocks * BLOCK_N + tl.arange(0, BLOCK_N)[:, None]
    offs_k = program % k_blocks * BLOCK_K + tl.arange(0, BLOCK_K)[None, :]
    inside = (offs_n < N) & (offs_k < K)
    block = tl.load(b_ptr + flat_offsets(offs_n, b_layout, FIRST=1) + offs_k * b_layout[0], mask=inside)
    tl.store(copy_ptr + offs_n * pitch + offs_k, block, mask=inside)
