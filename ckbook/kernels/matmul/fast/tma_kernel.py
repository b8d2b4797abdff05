"""The GEMM kernel for Hopper. Its programs are persistent, and TMA loads their operands through tensor descriptors.

Persistent means that there is at most one program for each compute unit, and that each computes many tiles in turn.

Hopper's matrix instruction multiplies 64 rows by any multiple of 8 columns, but the sides of a Triton block are powers
of two. So the kernel names its operands by their role in that instruction. X supplies the rows. Y supplies the columns,
in one block or in two, which allows widths such as 256 + 32. With such widths, an awkward size still fills the GPU in
whole rounds of tiles. Normally X is A and Y is B. With ``SWAP`` they trade places, and the accumulator holds a tile of
C transposed.

TMA is slow at padding, so a tile at the edge is moved back until it lies inside the matrix. It then shares some
elements with its neighbour. Both programs add the same products in the same order, so they store the same bits.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from ...indexing import digits
from .epilogue import add_bias, store_block, store_block_by_tma


@triton.jit(do_not_specialize=["M", "K", "last_m0"])  # these follow the batch size, and must not cause compiles
def tma_kernel(
    x_desc: tl.tensor_descriptor,
    y_desc: tl.tensor_descriptor,
    y2_desc: tl.tensor_descriptor,  # Y again, for its second block; or None
    c_desc: tl.tensor_descriptor,  # None where TMA cannot store C
    z_desc: tl.tensor_descriptor,  # the same for Z
    c_ptr: tl.tensor,
    z_ptr: tl.tensor,  # or None
    bias_ptr: tl.tensor,  # or None
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    split_k: tl.tensor,  # the number of parts into which K is cut
    last_m0: tl.tensor,  # the corner of the last tile, once that has been moved back
    last_n0: tl.tensor,
    x_rows: tl.tuple,  # the walk of the rows of X, whose digits are the dimensions of its descriptor
    y_rows: tl.tuple,
    c_rows: tl.tuple,  # this and the other arguments for C are explained in `epilogue`
    c_columns: tl.tuple,
    bias_walk: tl.tuple,
    BLOCK_X: tl.constexpr,
    BLOCK_Y: tl.constexpr,
    BLOCK_Y2: tl.constexpr,  # 0 if Y is one block
    BLOCK_K: tl.constexpr,
    X_TRANSPOSED: tl.constexpr,  # whether X lies in memory as [K, rows]
    Y_TRANSPOSED: tl.constexpr,
    SWAP: tl.constexpr,
    STRIP: tl.constexpr,  # how many columns of the accumulator are stored at a time
    TILE_MAP: tl.constexpr,
    GROUP_M: tl.constexpr,
    EPILOGUE: tl.constexpr,
    C_TRANSPOSED: tl.constexpr,
    C_VECTOR: tl.constexpr,
    ACC: tl.constexpr,  # the accumulator's type
    PRECISION: tl.constexpr,  # "ieee" or "tf32"
    INDEX: tl.constexpr,  # int32, or int64 where an offset can pass 2^31
    NEXT_MAY_START: tl.constexpr,  # this and the next are explained in `overlap`
    STARTS_EARLY: tl.constexpr,
) -> None:
    """A work item is one tile of C over one part of K. Each program takes every ``num_programs``-th of them.

    The kernel has no masks, because TMA pads a load with zeros and clips a store.
    """
    BLOCK_M: tl.constexpr = BLOCK_Y + BLOCK_Y2 if SWAP else BLOCK_X
    BLOCK_N: tl.constexpr = BLOCK_X if SWAP else BLOCK_Y + BLOCK_Y2
    m_tiles = tl.cdiv(M, BLOCK_M)
    n_tiles = tl.cdiv(N, BLOCK_N)
    k_steps = tl.cdiv(tl.cdiv(K, BLOCK_K), split_k)
    if NEXT_MAY_START:
        gdc_launch_dependents()

    # Flattening joins the two loops, so that the next tile's loads are in flight while this tile is stored. With
    # two accumulators it is left off, because it makes ptxas run the matrix instructions one at a time.
    FLATTEN: tl.constexpr = BLOCK_Y2 == 0
    for item in tl.range(tl.program_id(0), m_tiles * n_tiles * split_k, tl.num_programs(0), flatten=FLATTEN):
        # 1. Find the tile's corner in C, and from that its first rows in X and Y.
        part = item % split_k
        tile_m, tile_n = TILE_MAP(item // split_k, m_tiles, n_tiles, GROUP_M)
        m0 = tl.minimum(tile_m * BLOCK_M, last_m0)
        n0 = tl.minimum(tile_n * BLOCK_N, last_n0)
        x0 = n0 if SWAP else m0
        y0 = m0 if SWAP else n0

        # 2. Walk along this part of K. If Y is one block, `acc2` is never used, and the compiler drops it.
        acc = tl.zeros((BLOCK_X, BLOCK_Y), ACC)
        acc2 = tl.zeros((BLOCK_X, BLOCK_Y2 if BLOCK_Y2 else 1), ACC)
        for step in range(k_steps):
            k0 = (part * k_steps + step) * BLOCK_K
            # Loads with nothing between them share one barrier, so the transposes come afterwards.
            x = _load(x_desc, x_rows, x0, k0, X_TRANSPOSED)
            y = _load(y_desc, y_rows, y0, k0, Y_TRANSPOSED)
            if BLOCK_Y2:
                y2 = _load(y2_desc, y_rows, y0 + BLOCK_Y, k0, Y_TRANSPOSED)
                # The narrow dot goes first, so that the wide one is still running while the next step is prepared.
                acc2 = _multiply(x, y2, acc2, X_TRANSPOSED, Y_TRANSPOSED, PRECISION)
            acc = _multiply(x, y, acc, X_TRANSPOSED, Y_TRANSPOSED, PRECISION)

        # 3. Store the tile. A store passes through LDS, which the stages nearly fill, so the tile leaves in strips.
        strips = _strips(acc, STRIP)
        if BLOCK_Y2:
            strips = strips + _strips(acc2, STRIP)
        part_ptr = c_ptr + part.to(INDEX) * M * N
        for i in tl.static_range(len(strips)):
            m, n = (y0, x0) if SWAP else (x0, y0)  # the strip's corner in C
            strip = strips[i].T if SWAP else strips[i]
            block = add_bias(strip, n, N, bias_ptr, bias_walk)
            if z_desc is not None:
                store_block_by_tma(z_desc, c_rows, c_columns, block, m, n, C_TRANSPOSED)
            elif z_ptr is not None:
                store_block(z_ptr, c_rows, c_columns, block, m.to(INDEX), n.to(INDEX), M, N, C_TRANSPOSED, C_VECTOR)
            if EPILOGUE is not None:
                block = EPILOGUE(block)
            if c_desc is not None:
                store_block_by_tma(c_desc, c_rows, c_columns, block, m, n, C_TRANSPOSED)
            else:
                store_block(part_ptr, c_rows, c_columns, block, m.to(INDEX), n.to(INDEX), M, N, C_TRANSPOSED, C_VECTOR)
            y0 += strips[i].shape[1]

    if STARTS_EARLY and tl.program_id(0) == tl.num_programs(0) - 1:
        gdc_wait()


@triton.jit
def _load(
    desc: tl.tensor_descriptor, rows: tl.tuple, row: tl.tensor, k: tl.tensor, TRANSPOSED: tl.constexpr
) -> tl.tensor:
    """A block as it lies in memory: [rows, BLOCK_K], or [BLOCK_K, rows] if the operand is transposed."""
    return desc.load([k, row]) if TRANSPOSED else desc.load(digits(row, rows) + (k,))  # noqa: RUF005


@triton.jit
def _multiply(
    x: tl.tensor,
    y: tl.tensor,
    acc: tl.tensor,
    X_TRANSPOSED: tl.constexpr,
    Y_TRANSPOSED: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """``acc`` plus X Y^T, for two blocks as `_load` gives them."""
    rows = x.T if X_TRANSPOSED else _as_matrix(x)  # [rows of X, BLOCK_K]
    columns = y if Y_TRANSPOSED else _as_matrix(y).T  # [BLOCK_K, rows of Y]
    return tl.dot(rows, columns, acc, input_precision=PRECISION, out_dtype=acc.dtype)


@triton.jit
def _as_matrix(block: tl.tensor) -> tl.tensor:
    """``block`` with the digits of its rows joined into one dimension."""
    if len(block.shape) > 2:
        block = block.reshape(block.numel // block.shape[-1], block.shape[-1])
    return block


@triton.jit
def _strips(acc: tl.tensor, STRIP: tl.constexpr) -> tl.tuple:
    """``acc`` in strips of at most STRIP columns, from left to right. No element changes threads."""
    if acc.shape[1] > STRIP:
        # Triton has no acc[:, :n]. So the highest digit of the column number becomes a last axis, which it can split.
        halves = acc.reshape(acc.shape[0], 2, acc.shape[1] // 2)
        left, right = halves.permute(0, 2, 1).split()
        strips = _strips(left, STRIP) + _strips(right, STRIP)
    else:
        strips = (acc,)
    return strips
