"""Which calls suit Hopper's Gluon kernels, and their grids and stages. It does not import Gluon, so any GPU can ask."""

from typing import NamedTuple

import torch

from ckbook.base.integers import cdiv

from .problem import BATCH_INVARIANT, Options, Sizes

# The first three numbers are fixed by the kernel's layouts.

_TILE_TOKENS = 32
_PART_COLUMNS = 128
_MAX_ON_CHIP_STREAMS = 4
"""Five streams have 35 logits, whose high and low halves do not fit the 64 rows of a wgmma."""
_MAX_STAGES = 7
"""As many as fit in LDS with four streams."""
_RESERVED_LDS_BYTES = 2048
"""For the barriers, and for what the compiler needs."""
_MIN_PARTS = 8
"""With fewer programs in a group, each has so many tokens' gates to make that they hold up the rest."""
_MIN_BUSY_SHARE = 0.7
"""Only whole groups run. With less than this share of the compute units busy, they cannot keep memory busy."""

HOPPER_MIX_COLUMNS = 2048
"""A program of the second of Hopper's two passes holds this many columns of every stream, in 32 registers."""

_BACKWARD_TILE_TOKENS = 16
_BACKWARD_MAX_STAGES = 9
_BACKWARD_RESERVED_LDS_BYTES = 10 * 1024
"""It also has the inbox and Sinkhorn's divisors."""
_BACKWARD_MAX_ITERS = 32
_BACKWARD_MIN_PARTS = 16
"""More than in the forward pass, because a token's gates take longer to undo than to make."""


class OnChipGrid(NamedTuple):
    parts: int
    groups: int
    stages: int


def on_chip_grid(sizes: Sizes, updates: bool) -> OnChipGrid:
    streams_in_lds = sizes.streams + 1 if updates else sizes.streams  # an update also needs f
    return _grid(sizes, _TILE_TOKENS, streams_in_lds, _RESERVED_LDS_BYTES, _MAX_STAGES)


def hopper_two_pass_grid(sizes: Sizes) -> OnChipGrid:
    """Stages that are never used would still take time to set up, and room from L1."""
    grid = _grid(sizes, _TILE_TOKENS, sizes.streams, _RESERVED_LDS_BYTES, max_stages=3)
    steps = cdiv(sizes.tokens, _TILE_TOKENS * grid.groups)
    return grid._replace(stages=2) if steps <= 2 else grid


def on_chip_backward_grid(sizes: Sizes, streams_in_lds: int) -> OnChipGrid:
    return _grid(sizes, _BACKWARD_TILE_TOKENS, streams_in_lds, _BACKWARD_RESERVED_LDS_BYTES, _BACKWARD_MAX_STAGES)


def _grid(sizes: Sizes, tile_tokens: int, streams_in_lds: int, reserved_bytes: int, max_stages: int) -> OnChipGrid:
    """As many groups as fit with one program on each compute unit, and as many stages as fit in its LDS."""
    parts = cdiv(sizes.columns, _PART_COLUMNS)
    groups = min(sizes.processor.compute_units // parts, cdiv(sizes.tokens, tile_tokens))
    stage_bytes = streams_in_lds * tile_tokens * _PART_COLUMNS * sizes.dtype.itemsize
    stages = min((sizes.processor.lds_bytes - reserved_bytes) // stage_bytes, max_stages)
    return OnChipGrid(parts, groups, stages)


def backward_stays_on_chip(sizes: Sizes, options: Options) -> bool:
    """For the backward of `pre`, given tensors that TMA can read. Its kernel has all three gates of four streams."""
    has_its_gates = sizes.streams == _MAX_ON_CHIP_STREAMS and not sizes.is_head and options.iters <= _BACKWARD_MAX_ITERS
    if not (has_its_gates and sizes.tokens > 0 and fits_on_chip(sizes)):
        return False
    if options.schedule in ("auto", BATCH_INVARIANT):
        return is_fast_on_chip(sizes) and cdiv(sizes.columns, _PART_COLUMNS) >= _BACKWARD_MIN_PARTS
    return options.schedule == "on_chip"


def fits_on_chip(sizes: Sizes) -> bool:
    """The streams must be bf16: wgmma's operands have one type, and halves in fp16 would lack the weight's range."""
    return (
        sizes.processor.is_hopper
        and sizes.dtype == torch.bfloat16
        and sizes.streams <= _MAX_ON_CHIP_STREAMS
        and 0 < sizes.columns <= _PART_COLUMNS * sizes.processor.compute_units
        and sizes.tokens < 1 << 30  # TMA's coordinates are 32-bit
    )


def is_fast_on_chip(sizes: Sizes) -> bool:
    """It looks only at the width and the streams, so that every batch gets the same answer."""
    parts = cdiv(sizes.columns, _PART_COLUMNS)
    compute_units = sizes.processor.compute_units
    busy_units = compute_units // parts * parts
    return (
        sizes.streams == _MAX_ON_CHIP_STREAMS and parts >= _MIN_PARTS and busy_units >= _MIN_BUSY_SHARE * compute_units
    )
