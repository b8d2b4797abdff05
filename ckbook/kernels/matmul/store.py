"""The last step of every product kernel: bias, element function and the store to C."""

import triton
import triton.language as tl

from ..indexing import flat_offsets


@triton.jit
def row_offsets(rows: tl.tensor, view: tl.tuple) -> tl.tensor:
    """Offsets of flat row numbers. See `Matrix.kernel_view` for ``view``."""
    return flat_offsets(rows, view, 1)


@triton.jit
def finish(
    acc: tl.tensor, n0: tl.tensor, N: tl.tensor, bias_ptr: tl.tensor, stride_bias: tl.tensor, EPILOGUE: tl.constexpr
) -> tl.tensor:
    """``EPILOGUE(acc + bias)`` for a block whose first column is ``n0``."""
    if bias_ptr is not None:
        offs_n = n0 + tl.arange(0, acc.shape[1])
        bias = tl.load(bias_ptr + offs_n.to(tl.int64) * stride_bias, mask=offs_n < N, other=0)
        acc = acc + (bias.to(tl.float32) if bias.dtype.is_floating() else bias)[None, :]
    if EPILOGUE is not None:
        acc = EPILOGUE(acc)
    return acc


@triton.jit
def store_block(
    c_ptr: tl.tensor, c_view: tl.tuple, block: tl.tensor, m0: tl.tensor, n0: tl.tensor, M: tl.tensor, N: tl.tensor
) -> None:
    """Store the part of ``block`` that lies inside C, with its corner at (m0, n0)."""
    offs_m = m0 + tl.arange(0, block.shape[0])
    offs_n = n0 + tl.arange(0, block.shape[1])
    offsets = row_offsets(offs_m, c_view)[:, None] + offs_n[None, :] * c_view[0]
    tl.store(c_ptr + offsets, block.to(c_ptr.dtype.element_ty), mask=(offs_m[:, None] < M) & (offs_n[None, :] < N))
