"""The warps that touch the streams, and the one that receives their coefficients. Each loop is some warps' whole life.

A stage holds the N streams of x, then those of g if there is one, and then du.
"""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import mma_v2
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

from ....gluon_common import allocate_barriers, sync_warps
from ..on_chip import ring
from ..on_chip.instructions import prefetch
from ..on_chip.stages import PART_COLUMNS, Share, Stages, block_in, fetch_tile, first_token, signal
from .rows import FIRST_PRE_GATE, FIRST_RES, ROW_WORDS, SHRINK, TILE_TOKENS, M, N

# For the dot products, eight lanes share a token.
_BLOCK = gl.constexpr(gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0]))
_SECTOR = gl.constexpr(gl.BlockedLayout([1, 1], [4, 8], [4, 1], [1, 0]))  # one word in each of those lanes
_ROWS_IN_ONE_WARP = gl.constexpr(gl.BlockedLayout([1, 4], [8, 4], [1, 1], [1, 0]))

# Both GEMMs use mma, whose tile of 16 x 8 fits 16 tokens and 24 logits. The four warps share out the streams' columns.
_PRODUCT = gl.constexpr(gl.NVMMADistributedLayout(version=[2, 0], warps_per_cta=[1, 4], instr_shape=[16, 8]))
_LEFT = gl.constexpr(gl.DotOperandLayout(operand_index=0, parent=_PRODUCT.value, k_width=2))
_RIGHT = gl.constexpr(gl.DotOperandLayout(operand_index=1, parent=_PRODUCT.value, k_width=2))
# dW is kept transposed, in strips of 8 logits. So its 24 logits need no padding, which saves 32 registers.
_STRIP_LOGITS = gl.constexpr(8)
_STRIPS = gl.constexpr(3)
_DW = gl.constexpr(gl.NVMMADistributedLayout(version=[2, 0], warps_per_cta=[4, 1], instr_shape=[16, 8]))
_DW_LEFT = gl.constexpr(gl.DotOperandLayout(operand_index=0, parent=_DW.value, k_width=2))
_DW_RIGHT = gl.constexpr(gl.DotOperandLayout(operand_index=1, parent=_DW.value, k_width=2))
# A block of dx. A thread has the same two tokens as in the product, and eight neighbouring columns: one wide store.
_DX = gl.constexpr(
    gl.DistributedLinearLayout(
        reg_bases=[[0, 1], [0, 2], [0, 4], [8, 0]],
        lane_bases=[[0, 8], [0, 16], [1, 0], [2, 0], [4, 0]],
        warp_bases=[[0, 32], [0, 64]],
        block_bases=[],
        shape=[16, 128],
    )
)

_INBOX_SLOTS = gl.constexpr(2)
"""One is read while the next tile's is filled."""


class Inbox(NamedTuple):
    """Where `receive` leaves a tile's small numbers in LDS, for the warps that apply them."""

    coefficients: gl.shared_memory_descriptor
    res: gl.shared_memory_descriptor
    received: gl.shared_memory_descriptor
    """A barrier for each stage, as is the next."""
    dx_stored: gl.shared_memory_descriptor


@gluon.jit
def allocate_inbox(STAGES: gl.constexpr) -> Inbox:
    # Neighbouring tokens lie side by side, so that reading one number of each token has no bank conflict.
    LAYOUT: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0, 1])
    coefficients = gl.allocate_shared_memory(gl.float32, [_INBOX_SLOTS, TILE_TOKENS, ROW_WORDS], LAYOUT)
    res = gl.allocate_shared_memory(gl.float32, [_INBOX_SLOTS, TILE_TOKENS, N * N], LAYOUT)
    return Inbox(coefficients, res, allocate_barriers(STAGES), allocate_barriers(STAGES))


@gluon.jit
def multiply_streams(
    sums_ptr: gl.tensor, stages: Stages, share: Share, PARTS: gl.constexpr, HAS_G: gl.constexpr, HAS_RES: gl.constexpr
) -> None:
    """Send this part's share of dpre[i] = <x[i], du> to the ring and, with res, of dres[i, j] = <x[i], g[j]>."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    DU: gl.constexpr = 2 * N if HAS_G else N
    in_tile = gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, _SECTOR))[:, None]
    in_sector = gl.arange(0, 8, gl.SliceLayout(0, _SECTOR))[None, :]
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        mbarrier.wait(stages.fetched.index(stage), lap & 1)
        ptrs = sums_ptr + ((first_token(share, stage) + in_tile) * PARTS + share.part) * ROW_WORDS + in_sector
        ring.send(ptrs, _dot_products(stages, stage, 0, N, DU, 1), lap)
        if HAS_RES:
            for row in gl.static_range(0, N, 2):  # two rows of dres fill a sector
                sync_warps()  # or the compiler would keep all of x and g in registers, and spill them
                ring.send(ptrs + FIRST_RES + row * N, _dot_products(stages, stage, row, 2, N, N), lap)
        signal(stages.sent, stage)


@gluon.jit
def _dot_products(
    stages: Stages,
    stage: gl.tensor,
    FIRST_LEFT: gl.constexpr,
    LEFTS: gl.constexpr,
    FIRST_RIGHT: gl.constexpr,
    RIGHTS: gl.constexpr,
) -> gl.tensor:
    """As [tokens, 8], the dot product of each of LEFTS streams with each of RIGHTS streams, in row-major order."""
    in_sector = gl.arange(0, 8, gl.SliceLayout(0, _SECTOR))[None, :]
    sector = gl.zeros([TILE_TOKENS, 8], gl.float32, _SECTOR)
    lefts: gl.tuple = ()
    for i in gl.static_range(LEFTS):
        lefts += (block_in(stages, stage, FIRST_LEFT + i).load(_BLOCK),)
    for j in gl.static_range(RIGHTS):
        right = block_in(stages, stage, FIRST_RIGHT + j).load(_BLOCK).to(gl.float32)
        for i in gl.static_range(LEFTS):
            total = gl.sum(lefts[i].to(gl.float32) * right, 1)
            total = gl.convert_layout(total, gl.SliceLayout(1, _SECTOR), assert_trivial=True)
            sector = gl.where(in_sector == i * RIGHTS + j, total[:, None], sector)
    return sector


@gluon.jit
def receive(coefficients_ptr: gl.tensor, res: gl.tuple, inbox: Inbox, stages: Stages, share: Share) -> None:
    """Wait for each tile's coefficients, and put them into the inbox, so that no other warp waits for L2."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    in_tile = gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, _ROWS_IN_ONE_WARP))[:, None]
    in_row = gl.arange(0, ROW_WORDS, gl.SliceLayout(0, _ROWS_IN_ONE_WARP))[None, :]
    entries = gl.arange(0, N * N, gl.SliceLayout(0, _ROWS_IN_ONE_WARP))[None, :]
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        if len(res) > 0:
            offs_t = (first_token(share, step) + in_tile).to(gl.int64)
            matrices = gl.load(res[0] + offs_t * (N * N) + entries, mask=offs_t < share.T, other=0)
            prefetch(res[0] + gl.minimum(offs_t + 3 * share.tokens_per_step, share.T - 1) * (N * N))

        mbarrier.wait(stages.sent.index(stage), lap & 1)  # the coefficients cannot come sooner, so spare L2 the loads
        ptrs = coefficients_ptr + (first_token(share, stage) + in_tile) * ROW_WORDS + in_row
        words = gl.load(ptrs, volatile=True)
        while gl.max(ring.is_stale(words, lap).reshape(TILE_TOKENS * ROW_WORDS), 0) > 0:
            words = gl.load(ptrs, volatile=True)

        if step >= _INBOX_SLOTS:
            last_use = step - _INBOX_SLOTS
            mbarrier.wait(stages.freed.index(last_use % STAGES), last_use // STAGES & 1)
        inbox.coefficients.index(step % _INBOX_SLOTS).store(ring.numbers_in(words))
        if len(res) > 0:
            inbox.res.index(step % _INBOX_SLOTS).store(matrices.to(gl.float32))
        signal(inbox.received, stage)


@gluon.jit
def store_dx(
    weight: gl.tuple,
    dx_ptr: gl.tensor,
    inbox: Inbox,
    stages: Stages,
    share: Share,
    C: gl.constexpr,
    HAS_G: gl.constexpr,
    HAS_RES: gl.constexpr,
) -> None:
    """dx[i] = factors @ W[i] + shrink x[i] + pre[i] du, plus the sum over j of res[i, j] g[j], or else g[i]."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    DU: gl.constexpr = 2 * N if HAS_G else N
    w = _load_weight(weight[0], weight[1], weight[2], share, C)
    in_tile = gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, _DX))[:, None]
    offs_c = share.part * PART_COLUMNS + gl.arange(0, PART_COLUMNS, gl.SliceLayout(0, _DX))[None, :]
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        mbarrier.wait(stages.fetched.index(stage), lap & 1)
        mbarrier.wait(inbox.received.index(stage), lap & 1)
        coefficients = inbox.coefficients.index(step % _INBOX_SLOTS)
        res = inbox.res.index(step % _INBOX_SLOTS)

        # A bf16 dx has no more digits than bf16 factors give. The words after the factors meet rows of zeros in W.
        factors = coefficients.load(_LEFT).to(gl.bfloat16)
        shrink = _column(coefficients, SHRINK)
        du = block_in(stages, stage, DU).load(_DX)
        g: gl.tuple = ()
        if HAS_G:
            for j in gl.static_range(N):
                g += (block_in(stages, stage, N + j).load(_DX),)

        offs_t = (first_token(share, step) + in_tile).to(gl.int64)
        for i in gl.static_range(N):
            dx = _as_block_of_dx(mma_v2(factors, w[i], gl.zeros([TILE_TOKENS, PART_COLUMNS], gl.float32, _PRODUCT)))
            dx += shrink * block_in(stages, stage, i).load(_DX).to(gl.float32)
            dx += _column(coefficients, FIRST_PRE_GATE + i) * du.to(gl.float32)
            if HAS_RES:
                for j in gl.static_range(N):
                    dx += _column(res, i * N + j) * g[j].to(gl.float32)
            elif HAS_G:
                dx += g[i].to(gl.float32)
            gl.store(dx_ptr + (offs_t * N + i) * C + offs_c, dx.to(gl.bfloat16), mask=(offs_t < share.T) & (offs_c < C))
        signal(inbox.dx_stored, stage)


@gluon.jit
def _column(table: gl.shared_memory_descriptor, COLUMN: gl.constexpr) -> gl.tensor:
    """One number for each token, as [tokens, 1]."""
    return table.slice(COLUMN, 1, dim=1).load(_DX)


@gluon.jit
def _load_weight(
    weight_ptr: gl.tensor, norm_weight_ptr: gl.tensor, weight_strides: gl.tuple, share: Share, C: gl.constexpr
) -> gl.tuple:
    """For each stream, this part's columns of W in bf16, shuffled so that the product comes out as `_DX` wants it.

    In mma's result, a thread has four pairs of columns that lie 32 apart. So those four pairs of the operand get eight
    neighbouring columns of W.
    """
    stride_m, stride_k = weight_strides
    offs_m = gl.arange(0, ROW_WORDS, gl.SliceLayout(1, _RIGHT)).to(gl.int64)[:, None]
    in_operand = gl.arange(0, PART_COLUMNS, gl.SliceLayout(0, _RIGHT))[None, :]
    pair, thread, in_pair = in_operand // 32, in_operand // 2 % 16, in_operand % 2
    offs_c = share.part * PART_COLUMNS + thread * 8 + pair * 2 + in_pair
    operands: gl.tuple = ()
    for stream in gl.static_range(N):
        offs_k = stream * C + offs_c.to(gl.int64)
        w = gl.load(weight_ptr + offs_m * stride_m + offs_k * stride_k, mask=(offs_m < M) & (offs_c < C), other=0)
        w = w.to(gl.float32)
        if norm_weight_ptr is not None:
            w *= gl.load(norm_weight_ptr + offs_k, mask=offs_c < C, other=0).to(gl.float32)
        operands += (w.to(gl.bfloat16),)
    return operands


@gluon.jit
def _as_block_of_dx(product: gl.tensor) -> gl.tensor:
    """Undo the shuffle of `_load_weight`. It only renames the registers, and moves no data."""
    digits = product.reshape(TILE_TOKENS, 4, 16, 2)  # [token, pair, thread, in_pair]
    return gl.convert_layout(digits.permute(0, 2, 1, 3).reshape(TILE_TOKENS, PART_COLUMNS), _DX, assert_trivial=True)


@gluon.jit
def add_up_dw(
    sources: gl.tuple, dw_shares: gl.tuple, inbox: Inbox, stages: Stages, share: Share, C: gl.constexpr
) -> None:
    """dW[i] += factors^T @ x[i]. These warps have the least to do, so they also fetch the tiles."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    for step in range(1, STAGES):
        fetch_tile(sources, stages, share, step, N)
    dw: gl.tuple = ()
    for _ in gl.static_range(N * _STRIPS if len(dw_shares) > 0 else 0):
        dw += (gl.zeros([PART_COLUMNS, _STRIP_LOGITS], gl.float32, _DW),)

    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        mbarrier.wait(stages.fetched.index(stage), lap & 1)
        mbarrier.wait(inbox.received.index(stage), lap & 1)
        if len(dw) > 0:
            dw = _add_tile(dw, inbox.coefficients.index(step % _INBOX_SLOTS), stages, stage)
        mbarrier.wait(inbox.dx_stored.index(stage), lap & 1)
        signal(stages.freed, stage)
        fetch_tile(sources, stages, share, step + STAGES, N)

    # The shares are addressed like streams [groups x M, N, C].
    in_strip = gl.arange(0, _STRIP_LOGITS, gl.SliceLayout(0, _DW))[None, :]
    offs_c = share.part * PART_COLUMNS + gl.arange(0, PART_COLUMNS, gl.SliceLayout(1, _DW))[:, None]
    for i in gl.static_range(len(dw)):
        stream, offs_m = i // _STRIPS, i % _STRIPS * _STRIP_LOGITS + in_strip
        gl.store(dw_shares[0] + ((share.group * M + offs_m) * N + stream) * C + offs_c, dw[i], mask=offs_c < C)


@gluon.jit
def _add_tile(dw: gl.tuple, coefficients: gl.shared_memory_descriptor, stages: Stages, stage: gl.tensor) -> gl.tuple:
    """The factors are split into a high and a low bf16 half, since dW keeps fp32's precision."""
    high: gl.tuple = ()
    low: gl.tuple = ()
    for strip in gl.static_range(_STRIPS):
        factors = coefficients.slice(strip * _STRIP_LOGITS, _STRIP_LOGITS, dim=1).load(_DW_RIGHT)
        high += (factors.to(gl.bfloat16),)
        low += ((factors - high[strip].to(gl.float32)).to(gl.bfloat16),)

    new_dw: gl.tuple = ()
    for stream in gl.static_range(N):
        x_transposed = block_in(stages, stage, stream).permute((1, 0)).load(_DW_LEFT)
        for strip in gl.static_range(_STRIPS):
            total = mma_v2(x_transposed, low[strip], dw[stream * _STRIPS + strip])
            new_dw += (mma_v2(x_transposed, high[strip], total),)
    return new_dw
