"""Which schedule a call takes, and the blocks of each kernel. Rules choose them; nothing is tried at run time.

The numbers for GPUs were tuned on Hopper, for four bf16 streams. Where no other reason is given, that is where a
number comes from. The interpreter's time follows the number of blocks and hardly their size, so it gets large ones.
"""

from typing import NamedTuple

import torch

from ckbook.base.integers import block_side, cdiv, next_power_of_2
from ckbook.runtime.limits import check_cpu_time

from .problem import BATCH_INVARIANT, MIN_DOT_SIDE, Sizes
from .tuning_on_chip import fits_on_chip, is_fast_on_chip

# The schedule of pre

SCHEDULES = ("auto", "two_pass", "one_pass", "on_chip")
_FEW_TOKENS = 64
"""Up to here, as in decoding, a launch costs more than its work. So W is not prepared, and the mix makes the gates."""
_HOPPER_FEW_ELEMENTS = 1 << 20
"""Up to here, Hopper's two passes would leave half the compute units without a part to project."""
_HOPPER_TWO_PASS_UPDATED_ELEMENTS = 1 << 21
"""An update is a third launch there, and so makes staying on chip worthwhile much sooner."""
_ONE_PASS_ELEMENTS = 1 << 23
"""Below this, which is 16 MiB of 16-bit streams, they fit in L2 and two passes are as good as one."""
_INVARIANT_TOKENS = 1024
"""With `batch_invariant`, two passes split every batch's sums as they would for this many tokens."""


def choose_schedule(sizes: Sizes, requested: str, tma_can_read: bool, updates: bool = False) -> str:
    """Return "on_chip", "one_pass", "two_pass" or "hopper_two_pass". `plan_forward.plan_pre` builds that one."""
    if sizes.tokens == 0:
        return "two_pass"  # it then launches nothing
    if requested in ("one_pass", "two_pass"):
        return requested
    can_stay_on_chip = tma_can_read and fits_on_chip(sizes)
    if requested == "on_chip" and can_stay_on_chip:
        return "on_chip"

    elements = sizes.tokens * sizes.streams * sizes.columns
    if can_stay_on_chip and is_fast_on_chip(sizes):
        if requested == BATCH_INVARIANT:  # the on-chip kernel adds in the same order for any number of tokens
            return "on_chip"
        is_tiny = has_few_tokens(sizes) and elements <= _HOPPER_FEW_ELEMENTS
        if not sizes.is_head and not is_tiny and _suits_hopper_two_pass(sizes, updates):
            return "hopper_two_pass"
        if not has_few_tokens(sizes):
            return "on_chip"
    if requested == BATCH_INVARIANT or has_few_tokens(sizes):
        return "two_pass"
    # One pass has run only on NVIDIA's GPUs, and it is tuned for a pipelined projection of 16-bit streams.
    suits_one_pass = sizes.processor.has_async_copy and sizes.dtype.itemsize == 2
    return "one_pass" if suits_one_pass and elements >= _ONE_PASS_ELEMENTS else "two_pass"


def _suits_hopper_two_pass(sizes: Sizes, updates: bool) -> bool:
    stream_elements = sizes.tokens * sizes.columns
    if updates:
        return sizes.streams * stream_elements <= _HOPPER_TWO_PASS_UPDATED_ELEMENTS
    # Once x and u no longer fit in L2, the second pass finds too little there, and staying on chip is faster.
    x_and_u_bytes = (sizes.streams + 1) * stream_elements * sizes.dtype.itemsize
    return x_and_u_bytes <= sizes.processor.l2_bytes


def has_few_tokens(sizes: Sizes) -> bool:
    return sizes.tokens <= _FEW_TOKENS and not sizes.batch_invariant


def mix_starts_early(sizes: Sizes) -> bool:
    """Whether the mix is launched while the projection still runs, which hides its start and its loads of x."""
    return has_few_tokens(sizes) and sizes.processor.has_dependent_launch


# The kernels that walk through the streams with no dot

_MIN_COLUMNS = 8
"""A thread loads eight 16-bit columns, which are 16 bytes, in one instruction."""
_CPU_BLOCK_ELEMENTS = 1 << 16
_CPU_BLOCK_COLUMNS = 1024


class Block(NamedTuple):
    """A block of tokens x columns, which a program takes from every stream."""

    tokens: int
    columns: int


def update_block(sizes: Sizes) -> Block:
    return _block(sizes, elements=1024, max_columns=1024)


def token_grads_block(sizes: Sizes, reads_x: bool) -> Block:
    """With x there are up to N x N + N sums for each token. A wave then takes a token, and needs no other wave."""
    return _block(sizes, elements=1024, max_columns=256 if reads_x else 1024)


def mix_block(sizes: Sizes, parts: int) -> Block:
    """A program holds its block of every stream at once, so more streams get a smaller block."""
    elements = 2048 if sizes.streams <= 4 else 1024
    block = _block(sizes, elements, max_columns=elements)
    # It also loads its tokens' partial sums, as one block [tokens, parts, M_PAD].
    max_partials = _CPU_BLOCK_ELEMENTS if sizes.processor.is_interpreter else 4096
    max_tokens = max(1, max_partials // (parts * sizes.padded_logits))
    return Block(min(block.tokens, max_tokens), block.columns)


def logits_tokens(sizes: Sizes, parts: int) -> int:
    """The tokens in a block of `logits_kernel`. It adds up partial sums as the mix does, but has no columns to mix."""
    return mix_block(sizes._replace(columns=1), parts).tokens


def _block(sizes: Sizes, elements: int, max_columns: int) -> Block:
    """On a GPU, a block of ``elements``. Narrow streams get more tokens, in the place of columns."""
    if sizes.processor.is_interpreter:
        columns = block_side(sizes.columns, _MIN_COLUMNS, _CPU_BLOCK_COLUMNS)
        return Block(block_side(sizes.tokens, 1, _CPU_BLOCK_ELEMENTS // columns), columns)
    columns = block_side(sizes.columns, _MIN_COLUMNS, max_columns)
    return Block(elements // columns, columns)


# The kernels that work on logits alone

GATE_WARPS = 1
"""With one wave in a program, none of Sinkhorn's many sums needs a barrier."""
_GATE_BLOCK_ENTRIES = 128
"""The entries of all the res matrices in a block."""


def gate_tokens(sizes: Sizes) -> int:
    """The tokens in a block of the gates, of Sinkhorn and of their gradients."""
    if sizes.processor.is_interpreter:
        return block_side(sizes.tokens, 1, 1024)
    return block_side(_GATE_BLOCK_ENTRIES // sizes.padded_streams**2, least=2, most=32)


# The projection

_CPU_STEP_COLUMNS = 512
_CPU_PARTS = 2
"""More than one, so that the interpreter adds up parts as a GPU does."""


class ProjectionBlocks(NamedTuple):
    tokens: int
    columns: int
    """The columns in one step."""
    parts: int
    """The programs among which a token's steps are shared. A power of two, since the parts are loaded as a block."""
    stages: int


def few_tokens_projection(sizes: Sizes) -> ProjectionBlocks:
    """There are few blocks of tokens, so it takes many parts to fill the GPU. This kernel must not be pipelined."""
    columns = _step_columns(sizes)
    steps = sizes.streams * cdiv(sizes.columns, columns)
    if sizes.processor.is_interpreter:
        tokens = _FEW_TOKENS
        max_parts = _CPU_PARTS
    else:
        tokens = MIN_DOT_SIDE
        max_parts = 128
    return ProjectionBlocks(tokens, columns, _previous_power_of_2(min(steps, max_parts)), stages=1)


def two_pass_projection(sizes: Sizes) -> ProjectionBlocks:
    """It takes enough parts to give each compute unit about six programs."""
    columns = _step_columns(sizes)
    if sizes.processor.is_interpreter:
        # The interpreter's dot is NumPy's, whose order of addition depends on a row's place in the block.
        tokens = 1 if sizes.batch_invariant else 128
        max_parts = _CPU_PARTS
    else:
        tokens = 64 if sizes.dtype == torch.bfloat16 else 32
        max_parts = 32
    wanted_programs = 6 * sizes.processor.compute_units
    batch_tokens = _INVARIANT_TOKENS if sizes.batch_invariant else sizes.tokens
    wanted_parts = next_power_of_2(cdiv(wanted_programs, cdiv(batch_tokens, tokens)))
    steps_per_stream = cdiv(sizes.columns, columns)
    parts = min(wanted_parts, _previous_power_of_2(steps_per_stream), max_parts)
    return ProjectionBlocks(tokens, columns, parts, _projection_stages(sizes))


def _step_columns(sizes: Sizes) -> int:
    """The columns in a step. The pipeline keeps several steps' blocks [M_PAD, columns] of W in shared memory."""
    if sizes.processor.is_interpreter:
        return block_side(sizes.columns, MIN_DOT_SIDE, _CPU_STEP_COLUMNS)
    weight_elements = 4096 if sizes.processor.has_async_copy else 2048
    if sizes.dtype == torch.float32:
        weight_elements //= 4
    return block_side(sizes.columns, MIN_DOT_SIDE, min(weight_elements // sizes.padded_logits, 128))


def _projection_stages(sizes: Sizes) -> int:
    """Triton's own default for each vendor."""
    return 3 if sizes.processor.is_nvidia else 2


def _previous_power_of_2(number: int) -> int:
    """The largest power of two that is at most ``number``, which is at least 1."""
    return 1 << (number.bit_length() - 1)


# One pass

# What all the running programs have read must stay in L2 until it is mixed. That allows each program about 64 KB, which
# are this many elements of 16-bit streams, or somewhat fewer where it also does the update.
_ELEMENTS_PER_PROGRAM = 32768
_ELEMENTS_PER_UPDATING_PROGRAM = 28672
# The mix lags the projection by this many programs, so that the tile which it waits for is usually done.
_LAG_PROGRAMS = 32
_LAG_UPDATING_PROGRAMS = 128
_MAX_IMBALANCE = 1.25
"""How much more than the mean the busiest part may have to update, before the steps are made smaller."""


class OnePassBlocks(NamedTuple):
    projection: ProjectionBlocks
    lag: int
    """How many tiles the mix is behind the projection."""
    update_tokens: int
    mix_columns: int


def one_pass_blocks(sizes: Sizes, updates: bool) -> OnePassBlocks:
    """``updates`` says whether the kernel does the update first, as in `mhc.post_pre`."""
    if sizes.processor.is_interpreter:
        columns = _step_columns(sizes)
        parts = min(cdiv(sizes.columns, columns), _CPU_PARTS)
        projection = ProjectionBlocks(tokens=32, columns=columns, parts=parts, stages=3)
        return OnePassBlocks(projection, lag=1, update_tokens=projection.tokens, mix_columns=columns)

    projection = _one_pass_projection(sizes, updates)
    lag = cdiv(_LAG_UPDATING_PROGRAMS if updates else _LAG_PROGRAMS, projection.parts)

    # The mix and the update hold a block of every stream at once, so more streams get a smaller block.
    block_bytes = 8192 if sizes.streams <= 4 else 4096
    block_elements = block_bytes // sizes.dtype.itemsize

    # A program mixes some of the tile's tokens or, with more parts than tokens, some of the columns of one token.
    tokens_per_program = max(projection.tokens // projection.parts, 1)
    programs_per_token = cdiv(projection.parts, projection.tokens)
    columns_per_program = cdiv(sizes.columns, programs_per_token)
    mix_columns = block_side(columns_per_program, _MIN_COLUMNS, block_elements // tokens_per_program)

    has_several_steps = cdiv(sizes.columns, projection.columns) > projection.parts
    if has_several_steps and projection.columns == 128:
        update_elements = block_elements // 2
    else:
        update_elements = block_elements // 4
    update_tokens = min(projection.tokens, update_elements // projection.columns)
    return OnePassBlocks(projection, lag, update_tokens, mix_columns)


def _one_pass_projection(sizes: Sizes, updates: bool) -> ProjectionBlocks:
    # With so few logits, 32 tokens would make a square dot, which Triton shares out badly among the waves.
    has_few_logits = sizes.padded_logits == MIN_DOT_SIDE and sizes.dtype == torch.bfloat16
    tokens = 64 if has_few_logits else 32

    tile_elements = tokens * sizes.streams * sizes.columns
    elements_per_program = _ELEMENTS_PER_UPDATING_PROGRAM if updates else _ELEMENTS_PER_PROGRAM
    parts = next_power_of_2(cdiv(tile_elements, elements_per_program))
    parts = min(parts, 2 * tokens)  # at most two programs share a token's mix

    # Smaller steps share the columns out more evenly.
    columns = _step_columns(sizes)
    busiest_part_columns = cdiv(sizes.columns, columns * parts) * columns
    is_uneven = updates and busiest_part_columns * parts > _MAX_IMBALANCE * sizes.columns
    if columns == 128 and (has_few_logits or is_uneven):
        columns = 64

    # Every part needs a step. With an update, a part takes the same columns of all the streams.
    steps_per_stream = cdiv(sizes.columns, columns)
    steps_to_share = steps_per_stream if updates else sizes.streams * steps_per_stream
    parts = min(parts, _previous_power_of_2(steps_to_share))
    return ProjectionBlocks(tokens, columns, parts, _projection_stages(sizes))


# The backward of the projection

INPUT_GRADS_WARPS = 2
"""With four or more, `input_grads_kernel` would race on Hopper. Its docstring says why."""
_RESIDENT_PROGRAMS = 4
"""How many programs of that kernel a compute unit is taken to run at once."""
_MIN_BLOCKS_PER_SPLIT = 8
_FULL_ENOUGH = 0.9


class InputGradsBlocks(NamedTuple):
    tokens: int
    columns: int
    group: int
    """The streams that one program takes."""
    splits: int
    """The programs among which the tokens are shared. Each stores its own share of dW."""
    stages: int


def input_grads_blocks(sizes: Sizes) -> InputGradsBlocks:
    if sizes.processor.is_interpreter:
        tokens = block_side(sizes.tokens, MIN_DOT_SIDE, 128)
        columns = block_side(sizes.columns, MIN_DOT_SIDE, _CPU_STEP_COLUMNS)
        splits = min(cdiv(sizes.tokens, tokens), _CPU_PARTS)
        return InputGradsBlocks(tokens, columns, group=sizes.streams, splits=splits, stages=1)

    # For each of its streams, a program holds a block [M_PAD, columns] of W and one of dW.
    # The streams of a group share one read of g and of du.
    is_bf16 = sizes.dtype == torch.bfloat16
    takes_pairs = is_bf16 and sizes.streams % 2 == 0 and sizes.padded_logits <= 32
    group = 2 if takes_pairs else 1
    weight_elements = 8192 if is_bf16 and sizes.processor.is_nvidia else 2048
    columns = block_side(sizes.columns, MIN_DOT_SIDE, min(weight_elements // sizes.padded_logits, 128))

    tokens = MIN_DOT_SIDE
    programs_per_split = (sizes.streams // group) * cdiv(sizes.columns, columns)
    max_splits = cdiv(sizes.tokens, _MIN_BLOCKS_PER_SPLIT * tokens)
    splits = _splits_that_fill_the_gpu(programs_per_split, max_splits, sizes.processor.compute_units)
    return InputGradsBlocks(tokens, columns, group, splits, stages=2)


def _splits_that_fill_the_gpu(programs_per_split: int, max_splits: int, compute_units: int) -> int:
    """Avoid wave quantisation: the programs are long, so a last round that is half empty wastes much time.

    Each split costs a copy of dW. So it takes the fewest rounds, of up to three, that keep the GPU full enough.
    """
    if max_splits == 0:  # there are no tokens
        return 0
    slots = _RESIDENT_PROGRAMS * compute_units

    def utilisation(splits: int) -> float:
        programs = splits * programs_per_split
        rounds = cdiv(programs, slots)
        return min(programs / slots / rounds, _FULL_ENOUGH)

    candidates = []
    for rounds in (1, 2, 3):
        splits = max(rounds * slots // programs_per_split, 1)
        candidates.append(min(splits, max_splits))
    return max(candidates, key=utilisation)  # of equals, max takes the first


def parameter_grads_columns(sizes: Sizes) -> int:
    """The columns in a block [M_PAD, columns] of dW, when its shares are added up."""
    if sizes.processor.is_interpreter:
        return _CPU_BLOCK_COLUMNS
    return 2048 // sizes.padded_logits


# The interpreter's time, modelled

_CPU_SECONDS_PER_ELEMENT = 4e-8
_CPU_SECONDS_PER_ITERATION = 2e-3
_CPU_PASSES_PER_ITERATION = 2.5
"""The cost of an iteration of Sinkhorn, in elementwise passes over the res matrices."""
_CPU_SECONDS_PER_STEP = 8e-3
"""A step of the projection. It counts only with `batch_invariant`, where each token has steps of its own."""
_CPU_MIN_COLUMNS = 32
"""Narrower streams are counted as this wide."""


class CpuTime(NamedTuple):
    """How long a call would keep the interpreter busy. On a GPU it is zero."""

    seconds: float
    what: str

    def check(self) -> None:
        """Refuse a call that is over the limit of `runtime.cpu_limit`."""
        check_cpu_time(self.seconds, self.what)


def cpu_time(sizes: Sizes, name: str, passes: float, iters: int = 0) -> CpuTime:
    """For a call that costs as much as ``passes`` elementwise passes over the streams, and ``iters`` of Sinkhorn."""
    what = f"{name} on {sizes.tokens:,} tokens of {sizes.streams} x {sizes.columns:,}"
    if not sizes.processor.is_interpreter:
        return CpuTime(0.0, what)
    stream_elements = passes * sizes.streams * max(sizes.columns, _CPU_MIN_COLUMNS)
    sinkhorn_elements = _CPU_PASSES_PER_ITERATION * iters * sizes.padded_streams**2
    seconds = sizes.tokens * (stream_elements + sinkhorn_elements) * _CPU_SECONDS_PER_ELEMENT
    if sizes.batch_invariant:
        seconds += sizes.tokens * sizes.streams * cdiv(sizes.columns, _CPU_STEP_COLUMNS) * _CPU_SECONDS_PER_STEP
    return CpuTime(seconds + iters * _CPU_SECONDS_PER_ITERATION, what)
