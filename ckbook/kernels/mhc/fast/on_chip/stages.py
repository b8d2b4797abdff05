"""Which tiles a program works on, and the stages in LDS where they wait. The forward and backward kernel share this."""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ....gluon_common import allocate_barriers, sync_warps, tma_load

PART_COLUMNS = gl.constexpr(128)
BLOCK_IN_LDS = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=3)


class Share(NamedTuple):
    """A program's share of the work: the same part of the columns, in one tile for each step."""

    group: gl.tensor
    part: gl.tensor
    steps: gl.tensor
    first_token: gl.tensor
    tokens_per_step: gl.tensor
    """The tokens of all the groups' tiles together."""
    T: gl.tensor


@gluon.jit
def find_share(T: gl.tensor, TILE_TOKENS: gl.constexpr, PARTS: gl.constexpr) -> Share:
    group = gl.program_id(0) // PARTS
    groups = gl.num_programs(0) // PARTS
    steps = gl.cdiv(gl.cdiv(T, TILE_TOKENS) - group, groups)
    return Share(group, gl.program_id(0) % PARTS, steps, group * TILE_TOKENS, groups * TILE_TOKENS, T)


@gluon.jit
def first_token(share: Share, step: gl.tensor) -> gl.tensor:
    """The first token of a step's tile. Given a stage, it is the first of that stage's rows in the ring."""
    return share.first_token + step * share.tokens_per_step


class Stages(NamedTuple):
    """A program's blocks in LDS, and three mbarriers for each stage. Each of those completes once in each lap."""

    blocks: gl.shared_memory_descriptor
    fetched: gl.shared_memory_descriptor
    """The tile has arrived."""
    sent: gl.shared_memory_descriptor
    """This program has sent its sums over the tile to the ring."""
    freed: gl.shared_memory_descriptor
    """The tile is finished, so the next one may take its place."""


@gluon.jit
def allocate_stages(x_desc: tma.tensor_descriptor, STAGES: gl.constexpr, STREAMS: gl.constexpr) -> Stages:
    """Room for STREAMS streams in each stage, in blocks of the shape that the descriptor copies."""
    TILE_TOKENS: gl.constexpr = x_desc.block_shape[0]
    BLOCK_COLUMNS: gl.constexpr = x_desc.block_shape[2]
    SHAPE: gl.constexpr = [STAGES * STREAMS * (PART_COLUMNS // BLOCK_COLUMNS), TILE_TOKENS, 1, BLOCK_COLUMNS]
    blocks = gl.allocate_shared_memory(gl.bfloat16, SHAPE, x_desc.layout)
    stages = Stages(blocks, allocate_barriers(STAGES), allocate_barriers(STAGES), allocate_barriers(STAGES))
    hopper.fence_async_shared()  # TMA must see the barriers as they are now
    return stages


@gluon.jit
def signal(barriers: gl.shared_memory_descriptor, stage: gl.tensor) -> None:
    """Complete a stage's barrier, once all the warps of this job have come this far."""
    sync_warps()
    mbarrier.arrive(barriers.index(stage))


@gluon.jit
def slot(stages: Stages, stage: gl.tensor, stream: gl.constexpr, block: gl.constexpr) -> gl.shared_memory_descriptor:
    """A block's place in LDS as TMA sees it, which is [tokens, 1, columns]."""
    BLOCKS_PER_STAGE: gl.constexpr = stages.blocks.shape[0] // stages.fetched.shape[0]
    BLOCKS_PER_STREAM: gl.constexpr = PART_COLUMNS // stages.blocks.shape[3]
    return stages.blocks.index(stage * BLOCKS_PER_STAGE + stream * BLOCKS_PER_STREAM + block)


@gluon.jit
def block_in(
    stages: Stages, stage: gl.tensor, stream: gl.constexpr, block: gl.constexpr = 0
) -> gl.shared_memory_descriptor:
    """The same block as [tokens, columns]."""
    return slot(stages, stage, stream, block).reshape([stages.blocks.shape[1], stages.blocks.shape[3]])


@gluon.jit
def fetch_tile(sources: gl.tuple, stages: Stages, share: Share, step: gl.tensor, N: gl.constexpr) -> None:
    """Start the TMA copies of a step's blocks, if there is such a step. Beyond an edge, TMA fills in zeros.

    The stage takes the N streams of each source in turn. The last source may have only one, as f has.
    """
    STAGES: gl.constexpr = stages.fetched.shape[0]
    TILE_TOKENS: gl.constexpr = stages.blocks.shape[1]
    BLOCK_COLUMNS: gl.constexpr = stages.blocks.shape[3]
    BLOCKS_PER_STREAM: gl.constexpr = PART_COLUMNS // BLOCK_COLUMNS
    STREAMS: gl.constexpr = stages.blocks.shape[0] // (STAGES * BLOCKS_PER_STREAM)
    stage = step % STAGES
    fetched = stages.fetched.index(stage)
    exists = step < share.steps
    mbarrier.expect(fetched, STREAMS * TILE_TOKENS * PART_COLUMNS * 2, pred=exists)
    for stream in gl.static_range(STREAMS):
        for block in gl.static_range(BLOCKS_PER_STREAM):
            corner = [first_token(share, step), stream % N, share.part * PART_COLUMNS + block * BLOCK_COLUMNS]
            tma_load(sources[stream // N], corner, fetched, slot(stages, stage, stream, block), pred=exists)
