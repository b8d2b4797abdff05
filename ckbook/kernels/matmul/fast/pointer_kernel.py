"""The GEMM kernel for any strides and any GPU. It loads A and B through blocks of pointers.

It is `teaching.tiled_kernel` with four additions: leading dimensions in A, a bias, any layout of C, and split-K.
"""

import triton
import triton.language as tl

from ...indexing import flat_offsets
from .epilogue import add_bias, store_block


@triton.jit
def pointer_kernel(
    a_ptr: tl.tensor,
    b_ptr: tl.tensor,
    c_ptr: tl.tensor,
    z_ptr: tl.tensor,  # or None
    bias_ptr: tl.tensor,  # or None
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    split_k: tl.tensor,  # the number of parts into which K is cut
    a_layout: tl.tuple,  # the stride along K, and then the walk of the rows; see `problem.Matrix`
    b_layout: tl.tuple,
    c_rows: tl.tuple,  # this and the other arguments for C are explained in `epilogue`
    c_columns: tl.tuple,
    bias_walk: tl.tuple,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    EVEN_K: tl.constexpr,  # whether every part of K is a whole number of steps, which need no mask along K
    TILE_MAP: tl.constexpr,
    GROUP_M: tl.constexpr,
    EPILOGUE: tl.constexpr,
    C_TRANSPOSED: tl.constexpr,
    C_VECTOR: tl.constexpr,
    ACC: tl.constexpr,  # the accumulator's type
    PRECISION: tl.constexpr,  # "ieee" or "tf32"
    INDEX: tl.constexpr,  # int32, or int64 where an offset can pass 2^31
) -> None:
    """One program computes one tile of C over one part of K. With several parts, each has its own copy of C."""
    # 1. Which tile and which part are mine? Every index below inherits its type from `program`.
    program = tl.program_id(0).to(INDEX)
    part = program % split_k
    tile = program // split_k
    tile_m, tile_n = TILE_MAP(tile, tl.cdiv(M, BLOCK_M), tl.cdiv(N, BLOCK_N), GROUP_M)
    k_steps = tl.cdiv(tl.cdiv(K, BLOCK_K), split_k)

    # 2. Point at the first blocks: [BLOCK_M, BLOCK_K] of A, and [BLOCK_K, BLOCK_N] of B transposed.
    stride_ak = a_layout[0]
    stride_bk = b_layout[0]
    m0 = tile_m * BLOCK_M
    offs_m = m0 + tl.arange(0, BLOCK_M)
    n0 = tile_n * BLOCK_N
    offs_n = n0 + tl.arange(0, BLOCK_N)
    offs_k = part * k_steps * BLOCK_K + tl.arange(0, BLOCK_K)
    a_ptrs = a_ptr + flat_offsets(offs_m, a_layout, FIRST=1)[:, None] + offs_k[None, :] * stride_ak
    b_ptrs = b_ptr + flat_offsets(offs_n, b_layout, FIRST=1)[None, :] + offs_k[:, None] * stride_bk

    # 3. Walk along this part of K. Beyond an edge, load zeros: they add nothing.
    acc = tl.zeros((BLOCK_M, BLOCK_N), ACC)
    for step in range(k_steps):
        a_mask = offs_m[:, None] < M
        b_mask = offs_n[None, :] < N
        if not EVEN_K:
            in_k = offs_k + tl.cast(step, INDEX) * BLOCK_K < K
            a_mask = a_mask & in_k[None, :]
            b_mask = b_mask & in_k[:, None]
        a = tl.load(a_ptrs, mask=a_mask, other=0)
        b = tl.load(b_ptrs, mask=b_mask, other=0)
        acc = tl.dot(a, b, acc, input_precision=PRECISION, out_dtype=ACC)
        a_ptrs += BLOCK_K * tl.cast(stride_ak, INDEX)
        b_ptrs += BLOCK_K * tl.cast(stride_bk, INDEX)

    # 4. Add the bias, apply the element function, and store once.
    block = add_bias(acc, n0, N, bias_ptr, bias_walk)
    if z_ptr is not None:
        store_block(z_ptr, c_rows, c_columns, block, m0, n0, M, N, C_TRANSPOSED, C_VECTOR)
    if EPILOGUE is not None:
        block = EPILOGUE(block)
    part_ptr = c_ptr + part * M * N
    store_block(part_ptr, c_rows, c_columns, block, m0, n0, M, N, C_TRANSPOSED, C_VECTOR)
