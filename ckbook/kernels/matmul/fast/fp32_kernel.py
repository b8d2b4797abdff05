"""The GEMM kernel for true fp32 on Hopper, in Gluon. It does the job of `pointer_kernel`, with another layout in LDS.

True fp32 runs on the plain arithmetic units. For each k, a thread multiplies some elements from a column of A by some
from a column of B, and adds all these products to its accumulator. So it wants the neighbours in a *column* side by
side in LDS, where one instruction reads four of them.

Triton gives a block in LDS the order that it has in memory. For a row-major operand, the lanes then read addresses that
lie a whole row apart and share banks, which halves the speed. This kernel transposes each block as it writes it to LDS.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

BLOCK_K = gl.constexpr(16)
"""A longer step would make the loop too large for the instruction cache."""


@gluon.constexpr_function
def _load_layout(transposed: bool, warps: int) -> gl.BlockedLayout:
    """For a block [rows, BLOCK_K]. Each thread loads four elements that are neighbours in memory."""
    if transposed:
        return gl.BlockedLayout([4, 1], [16, 2], [1, warps], [0, 1])
    return gl.BlockedLayout([1, 4], [8, 4], [warps, 1], [1, 0])


@gluon.jit
def fp32_kernel(
    a_ptr: gl.tensor,
    b_ptr: gl.tensor,
    c_ptr: gl.tensor,
    z_ptr: gl.tensor,  # or None
    bias_ptr: gl.tensor,  # or None
    M: gl.tensor,
    N: gl.tensor,
    K: gl.tensor,  # at least BLOCK_K
    split_k: gl.tensor,  # the number of parts into which K is cut
    a_strides: gl.tuple,  # from row to row, and from column to column
    b_strides: gl.tuple,
    c_strides: gl.tuple,
    stride_bias: gl.tensor,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    A_TRANSPOSED: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
    TILE_MAP: gl.constexpr,
    GROUP_M: gl.constexpr,
    EPILOGUE: gl.constexpr,
    INDEX: gl.constexpr,  # int32, or int64 where an offset can pass 2^31
) -> None:
    """One program computes one tile of C over one part of K. With several parts, each has its own copy of C."""
    # A thread holds squares of 4 x 4 elements of the tile.
    ACC_LAYOUT: gl.constexpr = gl.BlockedLayout([4, 4], [8, 4], [gl.num_warps() // 4, 4], [1, 0])
    # Column-major. The swizzle moves every fourth column by 8 banks, so that writing a row has no conflicts either.
    LDS_LAYOUT: gl.constexpr = gl.SwizzledSharedLayout(vec=8, per_phase=4, max_phase=4, order=[0, 1])

    # 1. Which tile and which part are mine?
    program = gl.program_id(0).to(INDEX)
    part = program % split_k
    tile_m, tile_n = TILE_MAP(program // split_k, gl.cdiv(M, BLOCK_M), gl.cdiv(N, BLOCK_N), GROUP_M)
    m0 = tile_m * BLOCK_M
    n0 = tile_n * BLOCK_N
    part_length = gl.cdiv(gl.cdiv(K, BLOCK_K), split_k) * BLOCK_K
    k_begin = gl.minimum(part * part_length, K)
    k_end = gl.minimum(k_begin + part_length, K)

    # 2. Load the first blocks. They are padded at the front until the others are whole, so the loop needs no masks.
    steps = gl.cdiv(k_end - k_begin, BLOCK_K)
    k_padded = k_end - steps * BLOCK_K
    a_ptrs = _point_at_block(a_ptr, a_strides, m0, M, BLOCK_M, A_TRANSPOSED)
    b_ptrs = _point_at_block(b_ptr, b_strides, n0, N, BLOCK_N, B_TRANSPOSED)
    a_next = _load_with_zeros(a_ptrs, a_strides[1], k_padded, k_begin, k_end)
    b_next = _load_with_zeros(b_ptrs, b_strides[1], k_padded, k_begin, k_end)

    # 3. Walk along K. While one pair of blocks is multiplied from LDS, the next is on its way into registers.
    a_lds = gl.allocate_shared_memory(gl.float32, [BLOCK_M, BLOCK_K], LDS_LAYOUT)
    b_lds = gl.allocate_shared_memory(gl.float32, [BLOCK_N, BLOCK_K], LDS_LAYOUT)
    acc = gl.zeros([BLOCK_M, BLOCK_N], gl.float32, ACC_LAYOUT)
    for step in range(steps):
        a_lds.store(a_next)
        b_lds.store(b_next)
        k0 = gl.minimum(k_padded + (step + 1) * BLOCK_K, K - BLOCK_K)  # the last loads go unused, but must stay inside
        a_next = gl.load(a_ptrs + k0 * a_strides[1])
        b_next = gl.load(b_ptrs + k0 * b_strides[1])
        a = a_lds.load(gl.DotOperandLayout(0, ACC_LAYOUT, 0))
        b = b_lds.permute((1, 0)).load(gl.DotOperandLayout(1, ACC_LAYOUT, 0))
        acc = gl.dot_fma(a, b, acc)

    # 4. Add the bias, apply the element function, and store once.
    offs_m = (m0 + gl.arange(0, BLOCK_M, gl.SliceLayout(1, ACC_LAYOUT)))[:, None]
    offs_n = (n0 + gl.arange(0, BLOCK_N, gl.SliceLayout(0, ACC_LAYOUT)))[None, :]
    if bias_ptr is None:
        # A wide store needs neighbouring registers. Adding 0 moves the sums there, so that in the loop the compiler
        # can keep them where they have the fewest conflicts between the banks of the register file.
        block = acc + 0.0
    else:
        block = acc + gl.load(bias_ptr + offs_n.to(gl.int64) * stride_bias, mask=offs_n < N, other=0).to(gl.float32)
    offsets = offs_m * c_strides[0] + offs_n * c_strides[1]
    inside = (offs_m < M) & (offs_n < N)
    if z_ptr is not None:
        gl.store(z_ptr + offsets, block, mask=inside)
    if EPILOGUE is not None:
        block = EPILOGUE(block)
    gl.store(c_ptr + part * M * N + offsets, block, mask=inside)


@gluon.jit
def _point_at_block(
    ptr: gl.tensor, strides: gl.tuple, row0: gl.tensor, rows: gl.tensor, BLOCK: gl.constexpr, TRANSPOSED: gl.constexpr
) -> gl.tensor:
    """The first BLOCK_K columns of BLOCK rows. Rows past the edge wrap round, and what they give is not stored."""
    LAYOUT: gl.constexpr = _load_layout(TRANSPOSED, gl.num_warps())
    offs_row = (row0 + gl.arange(0, BLOCK, gl.SliceLayout(1, LAYOUT))) % rows
    offs_k = gl.arange(0, BLOCK_K, gl.SliceLayout(0, LAYOUT)).to(row0.dtype)
    return ptr + offs_row[:, None] * strides[0] + offs_k[None, :] * strides[1]


@gluon.jit
def _load_with_zeros(
    ptrs: gl.tensor, stride_k: gl.tensor, k0: gl.tensor, begin: gl.tensor, end: gl.tensor
) -> gl.tensor:
    """The block that starts at column ``k0``, with zeros in the columns outside ``begin`` to ``end``."""
    offs_k = k0 + gl.arange(0, BLOCK_K, gl.SliceLayout(0, ptrs.type.layout))
    inside = (offs_k >= begin) & (offs_k < end)
    return gl.load(ptrs + k0 * stride_k, mask=inside[None, :], other=0)
