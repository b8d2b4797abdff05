"""A copy of an operand, in the layout in which a GEMM kernel reads it fastest. `reordered_b` says when that pays."""

import triton
import triton.language as tl

from ...indexing import flat_offsets


@triton.jit
def copy_operand_kernel(
    source_ptr: tl.tensor,
    copy_ptr: tl.tensor,
    rows: tl.tensor,
    K: tl.tensor,
    source_layout: tl.tuple,  # the stride along K, and then the walk of the rows; see `problem.Matrix`
    copy_layout: tl.tuple,
    BLOCK: tl.constexpr,
) -> None:
    """One program copies one square block."""
    program = tl.program_id(0).to(tl.int64)
    k_blocks = tl.cdiv(K, BLOCK)
    offs_row = program // k_blocks * BLOCK + tl.arange(0, BLOCK)[:, None]
    offs_k = program % k_blocks * BLOCK + tl.arange(0, BLOCK)[None, :]
    inside = (offs_row < rows) & (offs_k < K)
    block = tl.load(source_ptr + _offsets(offs_row, offs_k, source_layout), mask=inside)
    tl.store(copy_ptr + _offsets(offs_row, offs_k, copy_layout), block, mask=inside)


@triton.jit
def _offsets(offs_row: tl.tensor, offs_k: tl.tensor, layout: tl.tuple) -> tl.tensor:
    return flat_offsets(offs_row, layout, FIRST=1) + offs_k * layout[0]
