"""The second launch of a split-K GEMM. It adds the partial sums in a fixed order, so equal inputs give equal bits."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_wait

from .epilogue import add_bias, store_block


@triton.jit(do_not_specialize=["M"])  # it follows the batch size, and must not cause compiles
def sum_parts_kernel(
    parts_ptr: tl.tensor,  # [SPLIT_K, M, N], contiguous
    c_ptr: tl.tensor,
    z_ptr: tl.tensor,  # or None
    bias_ptr: tl.tensor,  # or None
    M: tl.tensor,
    N: tl.tensor,
    c_rows: tl.tuple,  # this and the other arguments for C are explained in `epilogue`
    c_columns: tl.tuple,
    bias_walk: tl.tuple,
    SPLIT_K: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    C_TRANSPOSED: tl.constexpr,
    C_VECTOR: tl.constexpr,
    EPILOGUE: tl.constexpr,
    INDEX: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    """One program adds up the parts of one tile of C."""
    program = tl.program_id(0).to(INDEX)
    n_tiles = tl.cdiv(N, BLOCK_N)
    m0 = program // n_tiles * BLOCK_M
    n0 = program % n_tiles * BLOCK_N
    offs_m = m0 + tl.arange(0, BLOCK_M)[:, None]
    offs_n = n0 + tl.arange(0, BLOCK_N)[None, :]
    if DEPENDENT_LAUNCH:  # this kernel started before the one that writes the parts had ended
        gdc_wait()

    acc = tl.zeros((BLOCK_M, BLOCK_N), parts_ptr.dtype.element_ty)
    for _ in tl.static_range(SPLIT_K):
        acc += tl.load(parts_ptr + offs_m * N + offs_n, mask=(offs_m < M) & (offs_n < N), other=0)
        parts_ptr += tl.cast(M, INDEX) * N

    block = add_bias(acc, n0, N, bias_ptr, bias_walk)
    if z_ptr is not None:
        store_block(z_ptr, c_rows, c_columns, block, m0, n0, M, N, C_TRANSPOSED, C_VECTOR)
    if EPILOGUE is not None:
        block = EPILOGUE(block)
    store_block(c_ptr, c_rows, c_columns, block, m0, n0, M, N, C_TRANSPOSED, C_VECTOR)
