"""The warps that touch the streams. Each function with a loop is the whole life of some warps."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ....gluon_common import tma_store
from . import ring
from .instructions import prefetch
from .stages import Share, Stages, block_in, fetch_tile, first_token, signal, slot

TILE_TOKENS = gl.constexpr(32)
BLOCK_COLUMNS = gl.constexpr(64)
BLOCKS = gl.constexpr(2)
"""The blocks of each stream in a part. Four streams of two blocks make a weight of 128 registers in each thread."""

# A block in registers. A thread has only one token, so it needs only that token's gates. Lanes 4 to 7 are four rows
# below lanes 0 to 3: the swizzle puts those in the other half of the banks, so there is no bank conflict.
_BLOCK = gl.constexpr(
    gl.DistributedLinearLayout(
        reg_bases=[[0, 1], [0, 2], [0, 4], [0, 32]],
        lane_bases=[[0, 8], [0, 16], [4, 0], [1, 0], [2, 0]],
        warp_bases=[[8, 0], [16, 0]],
        block_bases=[],
        shape=[32, 64],
    )
)
# Eight words for each token, in the same threads: one sector of the ring.
_SECTOR = gl.constexpr(
    gl.DistributedLinearLayout(
        reg_bases=[[0, 1]],
        lane_bases=[[0, 2], [0, 4], [4, 0], [1, 0], [2, 0]],
        warp_bases=[[8, 0], [16, 0]],
        block_bases=[],
        shape=[32, 8],
    )
)

# The GEMM is weight [64, columns] @ block.T [columns, tokens], because only wgmma's left operand can be in registers.
_PRODUCT = gl.constexpr(gl.NVMMADistributedLayout(version=[3, 0], warps_per_cta=[4, 1], instr_shape=[16, 32, 16]))
_OPERAND = gl.constexpr(gl.DotOperandLayout(operand_index=0, parent=_PRODUCT.value, k_width=2))
# 32 rows of the fp32 weight, each element in the thread that will hold its two halves in the operand.
_WEIGHT = gl.constexpr(
    gl.DistributedLinearLayout(
        reg_bases=[[0, 1], [0, 8], [0, 16], [0, 32]],
        lane_bases=[[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]],
        warp_bases=[[8, 0], [16, 0]],
        block_bases=[],
        shape=[32, 64],
    )
)


@gluon.jit
def _first_column(share: Share, block: gl.constexpr) -> gl.tensor:
    return (share.part * BLOCKS + block) * BLOCK_COLUMNS


@gluon.jit
def _columns(share: Share, block: gl.constexpr, LAYOUT: gl.constexpr) -> gl.tensor:
    return _first_column(share, block) + gl.arange(0, BLOCK_COLUMNS, gl.SliceLayout(0, LAYOUT))[None, :]


@gluon.jit
def fetch(sources: gl.tuple, stages: Stages, share: Share, N: gl.constexpr) -> None:
    """Fetch each tile as soon as its stage is free, which is when the tile of the lap before has been mixed."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        mbarrier.wait(stages.freed.index(stage), (lap - 1) & 1, pred=lap > 0)
        fetch_tile(sources, stages, share, step, N)


@gluon.jit
def prefetch_weight(
    weight_ptr: gl.tensor, weight_strides: gl.tuple, share: Share, N: gl.constexpr, C: gl.constexpr, M: gl.constexpr
) -> None:
    """Start this part's columns of the weight on their way to L2. Each thread asks for one line of each stream."""
    LINES: gl.constexpr = gl.BlockedLayout([1, 1], [8, 4], [4, 1], [1, 0])
    offs_m = gl.minimum(gl.arange(0, 32, gl.SliceLayout(1, LINES)), M - 1).to(gl.int64)[:, None]
    offs_c = gl.minimum(_first_column(share, 0) + gl.arange(0, 4, gl.SliceLayout(0, LINES)) * ring.LINE_WORDS, C - 1)
    for stream in gl.static_range(N):
        offs_k = stream * C + offs_c.to(gl.int64)[None, :]
        prefetch(weight_ptr + offs_m * weight_strides[0] + offs_k * weight_strides[1])


@gluon.jit
def load_weight(
    weight_ptr: gl.tensor,
    norm_weight_ptr: gl.tensor,
    weight_strides: gl.tuple,
    share: Share,
    N: gl.constexpr,
    C: gl.constexpr,
    M: gl.constexpr,
) -> gl.tuple:
    """For each block of the part, its columns of the weight as wgmma's left operand.

    Each warp has 16 rows of the operand: the high bf16 halves of 8 rows of the weight, and then their low halves.
    """
    stride_m, stride_k = weight_strides
    offs_m = gl.arange(0, 32, gl.SliceLayout(1, _WEIGHT)).to(gl.int64)[:, None]
    operands: gl.tuple = ()
    for stream in gl.static_range(N):
        for block in gl.static_range(BLOCKS):
            offs_c = _columns(share, block, _WEIGHT)
            offs_k = stream * C + offs_c.to(gl.int64)
            w = gl.load(weight_ptr + offs_m * stride_m + offs_k * stride_k, mask=(offs_m < M) & (offs_c < C), other=0)
            w = w.to(gl.float32)
            if norm_weight_ptr is not None:
                w *= gl.load(norm_weight_ptr + offs_k, mask=offs_c < C, other=0).to(gl.float32)
            # Integers round the high half, because a conversion to bf16 and back has a quarter of their speed.
            high = ((w.to(gl.int32, bitcast=True) + 0x8000) & -0x10000).to(gl.float32, bitcast=True)
            halves = gl.join(high, w - high).reshape(4, 8, BLOCK_COLUMNS, 2)  # [warp, row, column, half]
            operand = halves.permute(0, 3, 1, 2).reshape(64, BLOCK_COLUMNS)
            operands += (gl.convert_layout(operand, _OPERAND, assert_trivial=True).to(gl.bfloat16),)
    return operands


@gluon.jit
def project(
    weight: gl.tuple,
    y: gl.tuple,  # with an update, the descriptor of y and the barriers that say when it is ready; or nothing
    sums_ptr: gl.tensor,
    stages: Stages,
    share: Share,
    M: gl.constexpr,
    M_PAD: gl.constexpr,
    PARTS: gl.constexpr,
) -> None:
    """Multiply each tile by the weight on the matrix cores, and send this part's sums to the ring."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        if len(y) > 0:
            mbarrier.wait(y[1].index(stage), lap & 1)
            _store_tile(y[0], stages, share, step, len(weight) // BLOCKS)
        else:
            mbarrier.wait(stages.fetched.index(stage), lap & 1)

        sums = finish_product(start_product(weight, stages, stage))
        offs_m = gl.arange(0, 32, gl.SliceLayout(1, sums.type.layout))[:, None]
        rows = first_token(share, stage) + gl.arange(0, TILE_TOKENS, gl.SliceLayout(0, sums.type.layout))[None, :]
        ring.send(sums_ptr + (rows * PARTS + share.part) * M_PAD + offs_m, sums, lap, mask=offs_m < M)
        if len(y) > 0:
            tma.store_wait(0)  # the stage must not be freed while TMA still reads it
        signal(stages.sent, stage)


@gluon.jit
def start_product(weight: gl.tuple, stages: Stages, stage: gl.tensor) -> gl.tensor:
    """Start the wgmma instructions for weight @ tile.T. They run in the background."""
    acc = gl.zeros([64, TILE_TOKENS], gl.float32, _PRODUCT)
    for i in gl.static_range(len(weight)):
        block = block_in(stages, stage, i // BLOCKS, i % BLOCKS)
        acc = hopper.warpgroup_mma(weight[i], block.permute((1, 0)), acc, is_async=True)
    return acc


@gluon.jit
def finish_product(acc: gl.tensor) -> gl.tensor:
    """The sums [32 logits, tokens]. A high half and its low half are in one thread, so adding them moves no data."""
    halves = hopper.warpgroup_mma_wait(0, deps=[acc])
    return gl.sum(halves.reshape(4, 2, 8, TILE_TOKENS), 1).reshape(32, TILE_TOKENS)


@gluon.jit
def _store_tile(y_desc: tma.tensor_descriptor, stages: Stages, share: Share, step: gl.tensor, N: gl.constexpr) -> None:
    """Start the TMA copies of a step's blocks from LDS to y. TMA leaves out what lies beyond an edge."""
    for stream in gl.static_range(N):
        for block in gl.static_range(BLOCKS):
            corner = [first_token(share, step), stream, _first_column(share, block)]
            tma_store(y_desc, corner, slot(stages, step % stages.fetched.shape[0], stream, block))


@gluon.jit
def square(
    update: gl.tuple,  # with an update, the pointers to post and res, and the barriers of y; or nothing
    sums_ptr: gl.tensor,
    stages: Stages,
    share: Share,
    N: gl.constexpr,
    M: gl.constexpr,
    M_PAD: gl.constexpr,
    PARTS: gl.constexpr,
) -> None:
    """Send each token's sum of squares to column M of the ring. In `mhc.post_pre`, update the streams first."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    in_tile = gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, _SECTOR))[:, None]
    offs_m = M + gl.arange(0, ring.SECTOR_WORDS, gl.SliceLayout(0, _SECTOR))[None, :]
    SECTOR_END: gl.constexpr = (M // ring.SECTOR_WORDS + 1) * ring.SECTOR_WORDS
    if len(update) > 0:
        gates = _load_old_gates(update[0], update[1], share, 0, N)
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        mbarrier.wait(stages.fetched.index(stage), lap & 1)
        if len(update) > 0:
            _update_tile(gates[0], gates[1], stages, stage, N)
            signal(update[2], stage)
            gates = _load_old_gates(update[0], update[1], share, step + 1, N)  # they arrive while the squares are added

        ptrs = sums_ptr + ((first_token(share, stage) + in_tile) * PARTS + share.part) * M_PAD + offs_m
        ring.send(ptrs, sum_of_squares(stages, stage, N), lap, mask=offs_m < SECTOR_END)


@gluon.jit
def sum_of_squares(stages: Stages, stage: gl.tensor, N: gl.constexpr) -> gl.tensor:
    """Each token's, eight times over, so that a store of it can fill a sector."""
    squares = gl.zeros([TILE_TOKENS, BLOCK_COLUMNS], gl.float32, _BLOCK)
    for stream in gl.static_range(N):
        for block in gl.static_range(BLOCKS):
            v = block_in(stages, stage, stream, block).load(_BLOCK).to(gl.float32)
            squares += v * v
    total = gl.convert_layout(gl.sum(squares, 1), gl.SliceLayout(1, _SECTOR), assert_trivial=True)
    return total[:, None].broadcast_to(TILE_TOKENS, ring.SECTOR_WORDS)


@gluon.jit
def _update_tile(post: gl.tuple, res: gl.tuple, stages: Stages, stage: gl.tensor, N: gl.constexpr) -> None:
    """Replace x in LDS by y = res^T x + post f^T, rounded as `mhc.post` rounds it. In a stage, f follows x."""
    for block in gl.static_range(BLOCKS):
        f = block_in(stages, stage, N, block).load(_BLOCK)
        x: gl.tuple = ()
        for source in gl.static_range(N):
            x += (block_in(stages, stage, source, block).load(_BLOCK),)
        for stream in gl.static_range(N):
            y = res[stream] * x[0].to(gl.float32)
            for source in gl.static_range(1, N):
                y = gl.fma(res[source * N + stream], x[source].to(gl.float32), y)
            y = gl.fma(post[stream], f.to(gl.float32), y)
            block_in(stages, stage, stream, block).store(y.to(gl.bfloat16))
    hopper.fence_async_shared()  # wgmma and TMA read LDS by another path than the one that these stores took


@gluon.jit
def _load_old_gates(
    post_ptr: gl.tensor, res_ptr: gl.tensor, share: Share, step: gl.tensor, N: gl.constexpr
) -> gl.tuple:
    """The post and res of a step's update. Past the end they are the last token's, and meet only zeros.

    Loads return in order, so one that went all the way to memory would hold up those from the ring. Hence the prefetch.
    """
    in_tile = gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, _BLOCK))
    later_t = gl.minimum(first_token(share, step + 2) + in_tile, share.T - 1).to(gl.int64)
    prefetch(post_ptr + later_t * N)
    prefetch(res_ptr + later_t * (N * N))
    offs_t = gl.minimum(first_token(share, step) + in_tile, share.T - 1).to(gl.int64)[:, None]
    return _load_columns(post_ptr, offs_t, N), _load_columns(res_ptr, offs_t, N * N)


@gluon.jit
def _load_columns(ptr: gl.tensor, offs_t: gl.tensor, COUNT: gl.constexpr) -> gl.tuple:
    columns: gl.tuple = ()
    for i in gl.static_range(COUNT):
        columns += (gl.load(ptr + offs_t * COUNT + i).to(gl.float32),)
    return columns


@gluon.jit
def mix(
    gates_ptr: gl.tensor,
    u_ptr: gl.tensor,
    stages: Stages,
    share: Share,
    N: gl.constexpr,
    C: gl.constexpr,
) -> None:
    """Wait for each tile's pre gates, mix its streams from LDS, and free the stage."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    in_tile = gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, _BLOCK))
    offs_n = gl.arange(0, 4, gl.SliceLayout(0, _BLOCK))[None, :]
    for step in range(share.steps):
        stage, lap = step % STAGES, step // STAGES
        mbarrier.wait(stages.fetched.index(stage), lap & 1)
        mbarrier.wait(stages.sent.index(stage), lap & 1)  # the gates cannot come sooner, so spare L2 the loads
        ptrs = gates_ptr + (first_token(share, stage) + in_tile)[:, None] * ring.SECTOR_WORDS + offs_n
        words = gl.load(ptrs, volatile=True)
        while gl.max(gl.max(ring.is_stale(words, lap), 1), 0) > 0:
            words = gl.load(ptrs, volatile=True)
        gates = ring.numbers_in(words)

        offs_t = (first_token(share, step) + in_tile).to(gl.int64)[:, None]
        for block in gl.static_range(BLOCKS):
            u = gl.zeros([TILE_TOKENS, BLOCK_COLUMNS], gl.float32, _BLOCK)
            for stream in gl.static_range(N):
                x = block_in(stages, stage, stream, block).load(_BLOCK)
                gate = gl.sum(gl.where(offs_n == stream, gates, 0.0), 1)  # gates[:, stream]
                u += gate[:, None] * x.to(gl.float32)
            offs_c = _columns(share, block, _BLOCK)
            gl.store(u_ptr + offs_t * C + offs_c, u.to(gl.bfloat16), mask=(offs_t < share.T) & (offs_c < C))
        signal(stages.freed, stage)
