"""The update, after the sublayer: y[j] = post[j] f + the sum over i of res[i, j] x[i]."""

import triton
import triton.language as tl

from .common import in_bounds, load_gates, load_rows, load_streams, stream_pointers, token_block, weighted_sum


@triton.jit(do_not_specialize=["T"])
def tiled_update_kernel(
    x_ptr: tl.tensor,  # [T, N, C]
    f_ptr: tl.tensor,  # [T, C]
    post_ptr: tl.tensor,  # [T, N]
    res_ptr: tl.tensor,  # [T, N, N]
    y_ptr: tl.tensor,  # out: [T, N, C]
    x_strides: tl.tuple,
    f_strides: tl.tuple,
    T: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
    BLOCK_T: tl.constexpr,
    BLOCK_C: tl.constexpr,
) -> None:
    """A program takes one block [tokens, columns] of all the streams."""
    COLUMN_BLOCKS: tl.constexpr = (C + BLOCK_C - 1) // BLOCK_C
    offs_t = token_block(tl.program_id(0) // COLUMN_BLOCKS, BLOCK_T)
    offs_c = (tl.program_id(0) % COLUMN_BLOCKS) * BLOCK_C + tl.arange(0, BLOCK_C)
    update_block(x_ptr, f_ptr, post_ptr, res_ptr, y_ptr, x_strides, f_strides, offs_t, T, offs_c, N, C)


@triton.jit
def update_block(
    x_ptr: tl.tensor,
    f_ptr: tl.tensor,
    post_ptr: tl.tensor,
    res_ptr: tl.tensor,
    y_ptr: tl.tensor,
    x_strides: tl.tuple,
    f_strides: tl.tuple,
    offs_t: tl.tensor,
    T: tl.tensor,
    offs_c: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
    EVICTION: tl.constexpr = None,
) -> None:
    """Read a block of every stream once, and store that block of every new stream."""
    mask = in_bounds(offs_t, T, offs_c, C)
    x = load_streams(x_ptr, x_strides, offs_t, offs_c, mask, N, C, EVICTION)
    f = load_rows(f_ptr, f_strides, offs_t, offs_c, mask, C, EVICTION)
    post = load_gates(post_ptr, offs_t, T, N)
    res = load_gates(res_ptr, offs_t, T, N * N)
    for j in tl.static_range(N):
        y = weighted_sum(res, x, FIRST=j, STEP=N)  # column j of res
        y = tl.fma(post[j], f.to(tl.float32), y)
        y_ptrs = stream_pointers(y_ptr, None, offs_t, j, offs_c, N, C)
        tl.store(y_ptrs, y.to(y_ptr.dtype.element_ty), mask=mask)
