"""The warp-specialised GEMM kernel for Hopper, in Gluon. Its tiles come in more sizes than those of `tma_kernel`.

X, Y, ``SWAP`` and the tile that is moved back at an edge are as in `tma_kernel`. But here the warps of a program have
different jobs. One warp, the producer, asks TMA for the operands. Each of up to three groups of four warps, the
consumers, multiplies 64 rows of X by all of Y. Y comes in up to three blocks, so a tile can be 192 x (128 + 64 + 16).

  producer --> a ring of stages in LDS --> consumers --> strips in LDS --> C

The waiting cannot hang. No program waits for another. Inside one, all warps count the same steps. A consumer waits only
for its step's loads, and the producer waits only for the consumers to finish the step that last used the stage.
"""

from dataclasses import dataclass
from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ...gluon_common import (
    allocate_barriers,
    let_the_next_kernel_start,
    sync_warps,
    tma_load,
    tma_store,
    wait_for_the_kernel_before,
)

SIDE = gl.constexpr(64)
"""A consumer's rows of X, the length of a step along K, and the most columns in a strip of the accumulator."""

# The name of this method depends on Triton's release.
_LDS = gl.shared_memory_descriptor
_reinterpret = _LDS.reinterpret if hasattr(_LDS, "reinterpret") else _LDS._reinterpret


@dataclass(frozen=True)
class Form:
    """What the kernel is compiled for."""

    consumers: int
    width: int
    """Of all the blocks of Y together."""
    stages: int
    spare: int
    """Each consumer's slots in LDS for strips of C."""
    x_transposed: bool
    """Whether X lies in memory as [K, rows]."""
    y_transposed: bool
    swap: bool
    x_in_registers: bool
    """Whether the matrix instructions take X from registers, and not from LDS."""


class Work(NamedTuple):
    """The tiles of C, and the steps along K that each takes."""

    m_tiles: gl.tensor
    n_tiles: gl.tensor
    last_m0: gl.tensor
    last_n0: gl.tensor
    group_m: gl.tensor
    k_steps: gl.tensor


class Stages(NamedTuple):
    """A program's LDS. Each stage has two mbarriers, which complete once in each lap of the ring."""

    x: gl.shared_memory_descriptor
    """Slots of SIDE x SIDE. Each consumer has one in each stage, and then its spare ones."""
    y: gl.tuple
    """For each block of Y, its stages."""
    full: gl.shared_memory_descriptor
    empty: gl.shared_memory_descriptor


@gluon.jit(do_not_specialize=["m_tiles", "n_tiles", "last_m0", "last_n0", "k_steps", "group_m", "N"])
def specialized_kernel(
    x_desc: tma.tensor_descriptor,
    y_desc: tma.tensor_descriptor,  # one for each block of Y, the widest first
    y2_desc: tma.tensor_descriptor,  # or None
    y3_desc: tma.tensor_descriptor,  # or None
    c_desc: tma.tensor_descriptor,  # one for each block of Y, to store its strips
    c2_desc: tma.tensor_descriptor,
    c3_desc: tma.tensor_descriptor,
    z_desc: tma.tensor_descriptor,  # the same for Z, the sum before the element function; None if it is not kept
    z2_desc: tma.tensor_descriptor,
    z3_desc: tma.tensor_descriptor,
    bias_ptr: gl.tensor,  # or None
    stride_bias: gl.tensor,
    N: gl.tensor,
    m_tiles: gl.tensor,
    n_tiles: gl.tensor,
    last_m0: gl.tensor,  # the corner of the last tile, once that has been moved back
    last_n0: gl.tensor,
    k_steps: gl.tensor,
    group_m: gl.tensor,
    FORM: gl.constexpr,
    TILE_MAP: gl.constexpr,
    EPILOGUE: gl.constexpr,
    NEXT_MAY_START: gl.constexpr,  # this and the next are explained in `overlap`
    STARTS_EARLY: gl.constexpr,
) -> None:
    """Each program takes every ``num_programs``-th tile. The kernel's own four warps are the first consumer."""
    if NEXT_MAY_START:
        let_the_next_kernel_start()
    CONSUMERS: gl.constexpr = FORM.consumers
    STAGES: gl.constexpr = FORM.stages
    y_descs = _given(y_desc, y2_desc, y3_desc)
    work = Work(m_tiles, n_tiles, last_m0, last_n0, group_m, k_steps)
    x = gl.allocate_shared_memory(x_desc.dtype, [CONSUMERS * (STAGES + FORM.spare), SIDE, SIDE], x_desc.layout)
    y: gl.tuple = ()
    for i in gl.static_range(len(y_descs)):
        y += (_allocate_blocks(y_descs[i], STAGES),)
    stages = Stages(x, y, allocate_barriers(STAGES, 1), allocate_barriers(STAGES, CONSUMERS))
    hopper.fence_async_shared()  # TMA must see the barriers as they are now

    # The producer takes a while to start, so the first stages are filled from here.
    sources = (x_desc, y_descs)
    x0, y0 = _first_rows(gl.program_id(0), work, FORM, TILE_MAP)
    for step in range(gl.minimum(k_steps, STAGES)):
        _fill(sources, stages, step, x0, y0, step * SIDE, FORM)

    results = (_given(c_desc, c2_desc, c3_desc), _given(z_desc, z2_desc, z3_desc))
    if bias_ptr is None:
        bias: gl.tuple = ()
    else:
        bias = (bias_ptr, gl.to_tensor(stride_bias), N)

    # Each consumer gets as many registers as the others leave. The first is not listed, and gets the rest.
    if CONSUMERS == 1:
        gl.warp_specialize(
            [
                (_consume, (0, stages, work, results, bias, FORM, TILE_MAP, EPILOGUE)),
                (_produce, (sources, stages, work, FORM, TILE_MAP)),
            ],
            worker_num_warps=[1],
            worker_num_regs=[40],
        )
    elif CONSUMERS == 2:
        gl.warp_specialize(
            [
                (_consume, (0, stages, work, results, bias, FORM, TILE_MAP, EPILOGUE)),
                (_consume, (1, stages, work, results, bias, FORM, TILE_MAP, EPILOGUE)),
                (_produce, (sources, stages, work, FORM, TILE_MAP)),
            ],
            worker_num_warps=[4, 1],
            worker_num_regs=[232, 40],
        )
    else:
        gl.warp_specialize(
            [
                (_consume, (0, stages, work, results, bias, FORM, TILE_MAP, EPILOGUE)),
                (_consume, (1, stages, work, results, bias, FORM, TILE_MAP, EPILOGUE)),
                (_consume, (2, stages, work, results, bias, FORM, TILE_MAP, EPILOGUE)),
                (_produce, (sources, stages, work, FORM, TILE_MAP)),
            ],
            worker_num_warps=[4, 4, 1],
            worker_num_regs=[160, 160, 32],
        )

    if STARTS_EARLY and gl.program_id(0) == gl.num_programs(0) - 1:
        wait_for_the_kernel_before()


@gluon.jit
def _given(first: tma.tensor_descriptor, second: tma.tensor_descriptor, third: tma.tensor_descriptor) -> gl.tuple:
    """Those that are not None. The host cannot pass this tuple, because Triton 3.6 finds no descriptor inside one."""
    given: gl.tuple = ()
    if first is not None:
        given += (first,)
    if second is not None:
        given += (second,)
    if third is not None:
        given += (third,)
    return given


@gluon.jit
def _allocate_blocks(desc: tma.tensor_descriptor, STAGES: gl.constexpr) -> gl.shared_memory_descriptor:
    return gl.allocate_shared_memory(desc.dtype, [STAGES, desc.block_shape[0], desc.block_shape[1]], desc.layout)


@gluon.jit
def _slot(stages: Stages, consumer: gl.constexpr, slot: gl.tensor, FORM: gl.constexpr) -> gl.shared_memory_descriptor:
    return stages.x.index(slot * FORM.consumers + consumer)


@gluon.jit
def _first_rows(tile: gl.tensor, work: Work, FORM: gl.constexpr, TILE_MAP: gl.constexpr) -> gl.tuple:
    """A tile's first rows in X and in Y."""
    HEIGHT: gl.constexpr = FORM.consumers * SIDE
    tile_m, tile_n = TILE_MAP(tile, work.m_tiles, work.n_tiles, work.group_m)
    m0 = gl.minimum(tile_m * (FORM.width if FORM.swap else HEIGHT), work.last_m0)
    n0 = gl.minimum(tile_n * (HEIGHT if FORM.swap else FORM.width), work.last_n0)
    return (n0, m0) if FORM.swap else (m0, n0)


@gluon.jit
def _next_stage(stage: gl.tensor, lap: gl.tensor, FORM: gl.constexpr) -> gl.tuple:
    """An mbarrier tells only odd laps from even ones, so ``lap`` is 0 or 1."""
    wraps = stage == FORM.stages - 1
    return gl.where(wraps, 0, stage + 1), gl.where(wraps, lap ^ 1, lap)


@gluon.jit
def _stage_before(stage: gl.tensor, FORM: gl.constexpr) -> gl.tensor:
    """Worked out each time, because Triton 3.6 does not carry ``previous = stage`` round a loop."""
    return gl.where(stage == 0, FORM.stages - 1, stage - 1)


# The producer


@gluon.jit
def _produce(sources: gl.tuple, stages: Stages, work: Work, FORM: gl.constexpr, TILE_MAP: gl.constexpr) -> None:
    """Fill each stage as soon as it is empty. So the next tile's operands arrive while this tile is stored."""
    filled = gl.minimum(work.k_steps, FORM.stages)  # before the producer started
    stage, lap = filled % FORM.stages, filled // FORM.stages
    for tile in range(gl.program_id(0), work.m_tiles * work.n_tiles, gl.num_programs(0)):
        x0, y0 = _first_rows(tile, work, FORM, TILE_MAP)
        first_step = gl.where(tile == gl.program_id(0), filled, 0)
        for step in range(first_step, work.k_steps):
            mbarrier.wait(stages.empty.index(stage), lap ^ 1)  # a new mbarrier counts the lap before as complete
            _fill(sources, stages, stage, x0, y0, step * SIDE, FORM)
            stage, lap = _next_stage(stage, lap, FORM)


@gluon.jit
def _fill(
    sources: gl.tuple, stages: Stages, stage: gl.tensor, x0: gl.tensor, y0: gl.tensor, k0: gl.tensor, FORM: gl.constexpr
) -> None:
    """Start the copies of one step's operands."""
    x_desc, y_descs = sources
    CONSUMERS: gl.constexpr = FORM.consumers
    full = stages.full.index(stage)
    mbarrier.expect(full, (CONSUMERS * SIDE + FORM.width) * SIDE * 2)
    for i in gl.static_range(len(y_descs)):
        _load(y_descs[i], y0, k0, full, stages.y[i].index(stage), FORM.y_transposed)
        y0 += y_descs[i].block_shape[1 if FORM.y_transposed else 0]
    for consumer in gl.static_range(CONSUMERS):
        _load(x_desc, x0 + consumer * SIDE, k0, full, _slot(stages, consumer, stage, FORM), FORM.x_transposed)


@gluon.jit
def _load(
    desc: tma.tensor_descriptor,
    row: gl.tensor,
    k: gl.tensor,
    full: gl.shared_memory_descriptor,
    block: gl.shared_memory_descriptor,
    TRANSPOSED: gl.constexpr,
) -> None:
    tma_load(desc, [k, row] if TRANSPOSED else [row, k], full, block)


# A consumer


@gluon.constexpr_function
def _accumulator_layout(columns: int) -> gl.NVMMADistributedLayout:
    return gl.NVMMADistributedLayout(version=[3, 0], warps_per_cta=[4, 1], instr_shape=[16, columns, 16])


@gluon.jit
def _consume(
    CONSUMER: gl.constexpr,
    stages: Stages,
    work: Work,
    results: gl.tuple,
    bias: gl.tuple,  # its pointer, its stride and N; or nothing
    FORM: gl.constexpr,
    TILE_MAP: gl.constexpr,
    EPILOGUE: gl.constexpr,
) -> None:
    """Compute and store this consumer's SIDE rows of each tile's accumulator."""
    tiles = work.m_tiles * work.n_tiles
    stage, lap = gl.to_tensor(0), gl.to_tensor(0)
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        x0, y0 = _first_rows(tile, work, FORM, TILE_MAP)
        accs: gl.tuple = ()
        for i in gl.static_range(len(stages.y)):
            accs += (_zeros(stages.y[i].shape[2 if FORM.y_transposed else 1]),)
        if FORM.x_in_registers:
            accs, stage, lap = _walk_step_by_step(CONSUMER, stages, stage, lap, work.k_steps, accs, FORM)
        else:
            accs, stage, lap = _walk_a_step_ahead(CONSUMER, stages, stage, lap, work.k_steps, accs, FORM)
        is_last = tile + gl.num_programs(0) >= tiles
        _store_tile(CONSUMER, stages, accs, results, bias, x0 + CONSUMER * SIDE, y0, is_last, FORM, EPILOGUE)
    tma.store_wait(0)  # LDS must last until TMA has read it


@gluon.jit
def _zeros(COLUMNS: gl.constexpr) -> gl.tensor:
    return gl.zeros([SIDE, COLUMNS], gl.float32, _accumulator_layout(COLUMNS))


@gluon.jit
def _walk_step_by_step(
    CONSUMER: gl.constexpr,
    stages: Stages,
    stage: gl.tensor,
    lap: gl.tensor,
    steps: gl.tensor,
    accs: gl.tuple,
    FORM: gl.constexpr,
) -> gl.tuple:
    """Each step must end before the next loads X into the same registers. Meanwhile the other consumers multiply."""
    for _ in range(steps):
        mbarrier.wait(stages.full.index(stage), lap)
        accs = _wait_for(_multiply(CONSUMER, stages, stage, accs, FORM), 0)
        _release(stages, stage, True)
        stage, lap = _next_stage(stage, lap, FORM)
    return accs, stage, lap


@gluon.jit
def _walk_a_step_ahead(
    CONSUMER: gl.constexpr,
    stages: Stages,
    stage: gl.tensor,
    lap: gl.tensor,
    steps: gl.tensor,
    zeros: gl.tuple,
    FORM: gl.constexpr,
) -> gl.tuple:
    """Each step's matrix instructions are issued while the last step's still run. So a stage is freed a step late."""
    BLOCKS: gl.constexpr = len(zeros)
    accs: gl.tuple = ()
    for i in gl.static_range(BLOCKS):
        accs += (hopper.warpgroup_mma_init(zeros[i]),)
    for step in range(steps):
        mbarrier.wait(stages.full.index(stage), lap)
        running = _multiply(CONSUMER, stages, stage, accs, FORM)
        _wait_for(accs, BLOCKS)
        _release(stages, _stage_before(stage, FORM), step > 0)
        accs = running
        stage, lap = _next_stage(stage, lap, FORM)
    done = _wait_for(accs, 0)
    _release(stages, _stage_before(stage, FORM), True)
    return done, stage, lap


@gluon.jit
def _multiply(CONSUMER: gl.constexpr, stages: Stages, stage: gl.tensor, accs: gl.tuple, FORM: gl.constexpr) -> gl.tuple:
    """Start to add X Y^T of one stage to each block's accumulator."""
    x = _slot(stages, CONSUMER, stage, FORM)
    if FORM.x_transposed:
        x = x.permute((1, 0))
    if FORM.x_in_registers:
        x = x.load(gl.DotOperandLayout(0, accs[0].type.layout, 2))
    running: gl.tuple = ()
    for i in gl.static_range(len(accs)):
        y = stages.y[i].index(stage)
        if not FORM.y_transposed:
            y = y.permute((1, 0))
        if FORM.x_in_registers:
            x = gl.convert_layout(x, gl.DotOperandLayout(0, accs[i].type.layout, 2), assert_trivial=True)
        running += (hopper.warpgroup_mma(x, y, accs[i], is_async=True),)
    return running


@gluon.jit
def _wait_for(accs: gl.tuple, STILL_RUNNING: gl.constexpr) -> gl.tuple:
    done = hopper.warpgroup_mma_wait(STILL_RUNNING, deps=accs)
    return (done,) if len(accs) == 1 else done


@gluon.jit
def _release(stages: Stages, stage: gl.tensor, pred: gl.tensor) -> None:
    sync_warps()  # one thread arrives for all four warps
    mbarrier.arrive(stages.empty.index(stage), pred=pred)


@gluon.jit
def _store_tile(
    CONSUMER: gl.constexpr,
    stages: Stages,
    accs: gl.tuple,
    results: gl.tuple,
    bias: gl.tuple,
    x0: gl.tensor,
    y0: gl.tensor,
    is_last: gl.tensor,
    FORM: gl.constexpr,
    EPILOGUE: gl.constexpr,
) -> None:
    """Add the bias, apply the element function, and store the accumulators strip by strip."""
    c_descs, z_descs = results
    STORES: gl.constexpr = 2 if len(z_descs) > 0 else 1  # for each strip
    strips: gl.tuple = ()
    blocks: gl.tuple = ()
    for i in gl.static_range(len(accs)):
        for_block = _strips(accs[i])
        strips += for_block
        for _ in gl.static_range(len(for_block)):
            blocks += ((c_descs[i], z_descs[i]) if STORES == 2 else (c_descs[i],),)

    for i in gl.static_range(len(strips)):
        m, n = (y0, x0) if FORM.swap else (x0, y0)  # the strip's corner in C
        block = strips[i].permute(1, 0) if FORM.swap else strips[i]
        if len(bias) > 0:
            offs_n = n + gl.arange(0, block.shape[1], gl.SliceLayout(0, block.type.layout))
            values = gl.load(bias[0] + offs_n.to(gl.int64) * bias[1], mask=offs_n < bias[2], other=0)
            block += values.to(gl.float32)[None, :]
        if STORES == 2:
            _store_strip(CONSUMER, stages, blocks[i][1], block, m, n, 2 * i, is_last, FORM)
        if EPILOGUE is not None:
            block = EPILOGUE(block)
        _store_strip(CONSUMER, stages, blocks[i][0], block, m, n, STORES * i + STORES - 1, is_last, FORM)
        y0 += strips[i].shape[1]


@gluon.jit
def _strips(acc: gl.tensor) -> gl.tuple:
    """``acc`` in strips of at most SIDE columns, from left to right. No element changes threads."""
    if acc.shape[1] > SIDE:
        left, right = acc.reshape(SIDE, 2, acc.shape[1] // 2).permute(0, 2, 1).split()
        strips = _strips(left) + _strips(right)
    else:
        strips = (acc,)
    return strips


@gluon.jit
def _store_strip(
    CONSUMER: gl.constexpr,
    stages: Stages,
    desc: tma.tensor_descriptor,
    block: gl.tensor,
    m: gl.tensor,
    n: gl.tensor,
    TURN: gl.constexpr,  # how many stores of this tile came before
    is_last: gl.tensor,
    FORM: gl.constexpr,
) -> None:
    """Put ``block`` into a free slot of LDS, and hand it to TMA."""
    if is_last & (TURN < FORM.stages):  # nothing more will be loaded, so this consumer's slots for X are free too
        slot = gl.to_tensor(TURN)
    else:
        slot = gl.to_tensor(FORM.stages + TURN % FORM.spare)
        tma.store_wait(FORM.spare - 1 if TURN > 0 else 0)
    rounded = block.to(desc.dtype)
    sync_warps()
    AS_STRIPS: gl.constexpr = [SIDE * SIDE // block.numel, block.shape[0], block.shape[1]]
    lds = _reinterpret(_slot(stages, CONSUMER, slot, FORM), desc.dtype, AS_STRIPS, desc.layout).index(0)
    lds.store(rounded)
    hopper.fence_async_shared()  # TMA reads LDS by another path than the one that this store took
    sync_warps()
    tma_store(desc, [m, n], lds)
