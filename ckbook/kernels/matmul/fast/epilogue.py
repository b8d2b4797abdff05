"""The last step of every GEMM kernel: add the bias, apply the element function, and store a block of C.

C may be any strided view, so a permuted result costs only other addresses. The kernels get its layout in four
arguments, which come from a `problem.Destination`:

- ``c_rows`` and ``c_columns`` are walks (see `indexing`). They turn a row number and a column number into two offsets,
  whose sum is the element's. If ``c_rows`` is None, ``c_columns`` is the walk of the flat index m x N + n.
- ``C_TRANSPOSED`` says that neighbouring rows lie closer in memory than neighbouring columns.
- ``C_VECTOR`` is how many elements always lie side by side and aligned, so that one instruction can store them.

Z is the sum before the element function. If a backward pass will need it, it is stored too, laid out like C.
"""

import triton
import triton.language as tl

from ...indexing import digits, flat_offsets


@triton.jit
def add_bias(acc: tl.tensor, n0: tl.tensor, N: tl.tensor, bias_ptr: tl.tensor, bias_walk: tl.tuple) -> tl.tensor:
    """``acc + bias`` for a block whose first column is ``n0``."""
    if bias_ptr is not None:
        offs_n = n0 + tl.arange(0, acc.shape[1])
        bias = tl.load(bias_ptr + flat_offsets(offs_n.to(tl.int64), bias_walk), mask=offs_n < N, other=0)
        if bias.dtype.is_floating():
            bias = bias.to(tl.float32)
        acc = acc + bias[None, :]
    return acc


@triton.jit
def store_block(
    c_ptr: tl.tensor,
    c_rows: tl.tuple,
    c_columns: tl.tuple,
    block: tl.tensor,
    m0: tl.tensor,
    n0: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    C_TRANSPOSED: tl.constexpr = False,
    C_VECTOR: tl.constexpr = 1,
) -> None:
    """Store the part of ``block`` that lies inside C, with its corner at (m0, n0)."""
    block = block.to(c_ptr.dtype.element_ty)
    if C_TRANSPOSED:
        # Lanes run along a block's last axis. To make them run down the rows, store the transpose into C transposed.
        store_block(c_ptr, c_columns, c_rows, block.T, n0, m0, N, M, False, C_VECTOR)
    else:
        # Each `// VECTOR * VECTOR` below changes no value. It proves to the compiler that wide stores are safe.
        VECTOR: tl.constexpr = C_VECTOR if C_VECTOR < block.shape[1] else block.shape[1]
        offs_m = m0 + tl.arange(0, block.shape[0])
        offs_n = n0 // VECTOR * VECTOR + tl.arange(0, block.shape[1])
        if c_rows is None:
            offsets = flat_offsets(offs_m[:, None] * N + offs_n[None, :], c_columns)
        else:
            rows = flat_offsets(offs_m, c_rows) // VECTOR * VECTOR
            if len(c_columns) == 1:  # one dimension counts the columns, so the compiler sees which are neighbours
                columns = flat_offsets(offs_n, c_columns)
            else:
                columns = _offsets_by_vector(offs_n, c_columns, VECTOR)
            offsets = rows[:, None] + columns[None, :]
        mask = (offs_m[:, None] < M) & (offs_n[None, :] < N // VECTOR * VECTOR)
        if VECTOR == 1 and len(c_columns) > 1:
            # The compiler sees no neighbours here, and could run the lanes along the wrong axis. So it gets only one.
            tl.store(c_ptr + offsets.ravel(), block.ravel(), mask=mask.ravel())
        else:
            tl.store(c_ptr + offsets, block, mask=mask)


@triton.jit
def _offsets_by_vector(index: tl.tensor, walk: tl.tuple, VECTOR: tl.constexpr) -> tl.tensor:
    """`flat_offsets`, worked out only for the first of each VECTOR neighbours. The others follow it in memory."""
    first = flat_offsets(index // VECTOR * VECTOR, walk)
    return first // VECTOR * VECTOR + index % VECTOR


@triton.jit
def store_block_by_tma(
    c_desc: tl.tensor_descriptor,
    c_rows: tl.tuple,
    c_columns: tl.tuple,
    block: tl.tensor,
    m0: tl.tensor,
    n0: tl.tensor,
    C_TRANSPOSED: tl.constexpr,
) -> None:
    """Hand ``block`` to TMA. C's descriptor has one dimension for each digit of a row or column number."""
    if C_TRANSPOSED:
        store_block_by_tma(c_desc, c_columns, c_rows, block.T, n0, m0, False)
    else:
        c_desc.store(digits(m0, c_rows) + digits(n0, c_columns), block.to(c_desc.dtype).reshape(c_desc.block_shape))
