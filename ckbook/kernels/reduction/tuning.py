"""Choosing a reduction's method, its tile, and how many programs share a row. Nothing is launched or timed.

Memory runs at full speed only with many loads in flight. So a thread loads 16 bytes at once where it can, and the loop
over K is unrolled. A thread keeps few running results, because all of them have to be combined at the end.

The rules are not derived from a model. Their thresholds come from sweeps on an H100.
"""

import math
from typing import NamedTuple

from ckbook.base.integers import cdiv, next_power_of_2
from ckbook.layout.ck_models.reduction import ReduceConfig
from ckbook.runtime.devices import Processor

from .problem import KTile, Problem, RowTile

# The method.
_SHORT_ROW = 16  # a row of up to this many elements is not shared among threads
_RESIDENT_WARPS = 32  # as many as a compute unit holds at once, with 64 registers for each thread
_WARP_SIZE = 32  # the rules count NVIDIA's warps, on every GPU

# The number of programs that share a row.
_FEW_ROWS = 4  # a tile with up to this many rows is cheap to finish...
_WAVES_WITH_FEW_ROWS = 16  # ...so its programs are made short, and fill the GPU this many times
_LEAST_SPLIT_BYTES = 96 << 10  # one program reads less than this sooner than a second launch ends
_LEAST_PART_BYTES = 32 << 10
_WORKSPACE_SHARE = 0.009  # of the input, for the values; indices take as much again

# The tile on a GPU.
_THREADS = 256
_CACHE_LINE_BYTES = 128
_SMALL_INPUT_TILES = 4  # an input of up to this many tiles for each compute unit is bound by latency
_LARGE_INPUT_TILES = 16  # an input of more than this many can afford larger tiles
_WIDE_LOADS_IN_FLIGHT = 3  # what each thread should have in flight on a large input...
_NARROW_LOADS_IN_FLIGHT = 16  # ...and the same without vector loads
_MAX_TILE_GROWTH = 4  # how much larger a tile may be made to reach that
_MAX_STEPS_ALONG_DIM = 8  # a side that needs more steps than this is too short, unless it is the longest allowed
_FULL_ENOUGH = 0.95  # less padding than this leaves is not worth a shorter side
_UNROLL_SLACK = 0.25  # a loop that is unrolled to within this share of the limit counts as fully unrolled

# The other tiles.
_INTERPRETER_TILE = 1 << 16  # the interpreter's time follows the number of steps, so its tiles are huge
_INTERPRETER_THREADWISE_K = 64
_MAX_CONFIG_TILE = 1 << 15

_METHOD_OF_KIND = {"first_call": "two_call", "second_call": "blockwise"}  # the other kinds are named as their methods


class Choice(NamedTuple):
    method: str
    reason: str
    rows: RowTile
    k_tile: KTile
    steps: int
    """How many steps of the kernel's loop cover K."""
    parts: int
    """How many programs share those steps."""
    programs: int
    warps: int

    @property
    def steps_per_part(self) -> int:
        return cdiv(self.steps, self.parts)


class TileSizes(NamedTuple):
    """What a rule decides. The rest of `RowTile` and `KTile` follows from it."""

    rows: int
    k_shape: list[int]
    """A side for each reduced dimension."""
    max_unroll: int
    warps: int


def choose(
    problem: Problem,
    method: str,
    config: ReduceConfig | None,
    acc_bytes: int,
    processor: Processor,
    parts: int | None = None,
) -> Choice:
    """Settle one launch. ``parts``, if given, is the number that a workspace was made for."""
    # 1. Whether a row belongs to one thread. That decides the shape of the tile.
    reason = "it was asked for"
    if method == "auto" and config is not None:
        method = _METHOD_OF_KIND.get(config.kind, config.kind)
        reason = "the config names it"
    elif method == "auto":
        threadwise_reason = _reason_for_threadwise(problem, processor)
        if threadwise_reason is not None:
            method = "threadwise"
            reason = threadwise_reason

    # 2. The tile.
    threadwise = method == "threadwise"
    if config is not None:
        sizes = _tile_from_config(problem, config, threadwise, processor)
    elif processor.is_interpreter:
        sizes = _tile_for_cpu(problem, threadwise)
    else:
        sizes = _tile_for_gpu(problem, threadwise, processor)
    rows, k_tile = _kernel_constants(problem, sizes)
    row_tiles = cdiv(problem.m, rows.size)
    steps = math.prod(cdiv(dim.size, side) for dim, side in zip(problem.reduced, k_tile.step_shape, strict=True))

    # 3. Whether a row belongs to one program, or is split among several.
    wanted_parts = _parts_to_fill_the_gpu(problem, sizes, processor)
    useful_parts = min(wanted_parts, steps, _affordable_parts(problem, sizes, acc_bytes))
    if method == "auto":
        method = "two_call" if useful_parts > 1 else "blockwise"
        blocks = f"{row_tiles:,} for {processor.compute_units} compute units"
        if useful_parts > 1:
            reason = f"the rows make few blocks, {blocks}, and are long enough to share"
        elif wanted_parts > 1:
            reason = f"rows of {problem.k:,} are too short to repay a second launch"
        else:
            reason = f"the rows make enough blocks, {blocks}"

    if method in ("threadwise", "blockwise"):
        parts = 1
    elif parts is None and config is not None:
        parts, _ = config.split(problem.k)
    elif parts is None:
        parts = _even_parts(steps, max(useful_parts, 2))
    return Choice(method, reason, rows, k_tile, steps, parts, row_tiles * parts, sizes.warps)


def _reason_for_threadwise(problem: Problem, processor: Processor) -> str | None:
    """Why each thread should take whole rows, or None if it should not."""
    if not problem.m_is_fastest:
        return f"one load holds a whole row of {problem.k}" if problem.k <= problem.vector else None
    if problem.k <= _SHORT_ROW:
        return f"a row of {problem.k} is too short to share, and neighbouring threads read neighbouring rows"
    # Half of the threads that the GPU can hold are enough, if each has a vector of rows and at least four.
    enough_threads = processor.compute_units * _RESIDENT_WARPS * _WARP_SIZE // 2
    if problem.m >= enough_threads * max(problem.vector, 4):
        return f"{problem.m:,} rows keep every thread busy, and neighbouring threads read neighbouring rows"
    return None


def _parts_to_fill_the_gpu(problem: Problem, sizes: TileSizes, processor: Processor) -> int:
    """Many short programs end evenly. But each combines and stores its rows, so with many rows one wave is faster."""
    programs_per_unit = max(_RESIDENT_WARPS // sizes.warps, 1)
    if processor.is_interpreter:
        programs_per_unit = 2
    elif sizes.rows <= _FEW_ROWS:
        programs_per_unit *= _WAVES_WITH_FEW_ROWS
    elif problem.in_index_order and problem.has_wide_loads and problem.m_is_fastest:
        programs_per_unit = cdiv(programs_per_unit, 2)  # these need more than 64 registers, which halves occupancy
    row_tiles = max(cdiv(problem.m, sizes.rows), 1)
    return programs_per_unit * processor.compute_units // row_tiles


def _affordable_parts(problem: Problem, sizes: TileSizes, acc_bytes: int) -> int:
    """The most parts that leave each program enough to read, and keep the workspace small."""
    row_bytes = problem.k * problem.itemsize
    shared_bytes = min(sizes.rows, problem.m) * row_bytes
    if shared_bytes < _LEAST_SPLIT_BYTES:
        return 1
    return min(shared_bytes // _LEAST_PART_BYTES, int(_WORKSPACE_SHARE * row_bytes / acc_bytes))


def _even_parts(steps: int, most_parts: int) -> int:
    """The fewest parts that are no longer than ``most_parts`` parts would be, so that none is empty."""
    if steps == 0:
        return 1
    return cdiv(steps, cdiv(steps, most_parts))


def _tile_for_gpu(problem: Problem, threadwise: bool, processor: Processor) -> TileSizes:
    """Start from one vector for each of 256 threads. Decide how much of that goes along K; the rest become rows."""
    per_thread = max(problem.vector, 2)
    elements = _THREADS * per_thread
    tiles_per_unit = problem.m * problem.k / (elements * processor.compute_units)
    all_rows = next_power_of_2(problem.m)
    cache_line = _CACHE_LINE_BYTES // problem.itemsize
    wide = problem.has_wide_loads
    fastest = problem.k_memory_order[0]

    max_unroll = _max_unroll(problem)
    k_shape = [1] * len(problem.reduced)
    if threadwise:
        k_shape[fastest] = 1 if problem.m_is_fastest else problem.vector
    elif problem.m_is_fastest and not wide and problem.kept[0].size < cache_line < elements <= problem.m:
        # The rows come in runs shorter than a cache line. One warp reads what lies between them, load after load.
        max_unroll = 16
    elif problem.m_is_fastest:
        # Keep a cache line of rows. The rest goes along K, as long as that leaves the loop enough to unroll.
        k_elements = min(elements // cache_line, next_power_of_2(problem.k) // max_unroll)
        k_shape = _grow(problem, k_shape, max(k_elements, elements // all_rows))
    elif tiles_per_unit <= _SMALL_INPUT_TILES:
        # As in a second call, the time is that of one program. So all of a small tile goes along K, for few steps.
        elements = _THREADS // 2 * max(per_thread, 4)
        k_shape = _grow(problem, k_shape, elements)
    else:
        longest_side = elements // 2 if wide else elements
        k_shape[fastest] = _best_side(problem.reduced[fastest].size, problem.vector, max_unroll, longest_side)
        k_shape = _grow(problem, k_shape, elements // all_rows)

    if tiles_per_unit > _LARGE_INPUT_TILES:
        # Where K leaves little to unroll, more rows keep as many loads in flight.
        _, unroll = _unrolling(problem, k_shape, max_unroll)
        loads = unroll * per_thread // problem.vector
        wanted_loads = _WIDE_LOADS_IN_FLIGHT if wide else _NARROW_LOADS_IN_FLIGHT
        elements *= min(next_power_of_2(cdiv(wanted_loads, loads)), _MAX_TILE_GROWTH)

    k_size = math.prod(k_shape)
    rows = min(max(elements // k_size, 1), all_rows)
    threads = min(rows * k_size // per_thread, _THREADS)
    return TileSizes(rows, k_shape, max_unroll, warps=max(threads // _WARP_SIZE, 1))


def _max_unroll(problem: Problem) -> int:
    """The most tiles that one step loads. The smaller a load is, the more of them have to be in flight."""
    if problem.m_is_fastest:
        return 8
    if problem.has_wide_loads:
        return 4 if problem.in_index_order else 8  # indices double the registers of the running results
    return 16 if problem.itemsize <= 2 else 8


def _best_side(size: int, vector: int, max_unroll: int, longest: int) -> int:
    """The tile's side in the fastest dimension: long, but short enough to leave a deep unroll and little padding."""

    def score(side: int) -> float:
        unroll = _even_unroll(cdiv(size, side), max_unroll)
        padded_size = cdiv(size, side * unroll) * side * unroll
        fullness = min(size / padded_size, _FULL_ENOUGH)
        depth = min(unroll / max_unroll + _UNROLL_SLACK, 1)
        return fullness * depth

    shortest = min(max(4 * vector, 8), next_power_of_2(size))  # four vectors, and at least 8 elements
    candidates = [longest]
    side = longest // 2
    while side >= shortest and size <= side * max_unroll * _MAX_STEPS_ALONG_DIM:
        candidates.append(side)
        side //= 2
    return max(candidates, key=score)  # of equal scores the first wins, which is the longest side


def _tile_for_cpu(problem: Problem, threadwise: bool) -> TileSizes:
    all_rows = min(next_power_of_2(problem.m), _INTERPRETER_TILE)
    if threadwise:
        k_elements = _INTERPRETER_THREADWISE_K
    elif problem.m_is_fastest:
        k_elements = _INTERPRETER_TILE // all_rows
    else:
        k_elements = _INTERPRETER_TILE
    k_shape = _grow(problem, [1] * len(problem.reduced), k_elements)
    rows = min(_INTERPRETER_TILE // math.prod(k_shape), all_rows)
    return TileSizes(rows, k_shape, max_unroll=1, warps=4)


def _tile_from_config(problem: Problem, config: ReduceConfig, threadwise: bool, processor: Processor) -> TileSizes:
    """The config's tile, with its sides rounded up to powers of two."""
    tile_m, tile_k = map(next_power_of_2, config.tile)
    if tile_m * tile_k > _MAX_CONFIG_TILE:
        raise ValueError(f"a tile of {tile_m} x {tile_k} is over the kernel's limit of {_MAX_CONFIG_TILE:,} elements")
    if threadwise and config.k_cluster != 1:
        raise ValueError(f"the threadwise method needs k_cluster = 1, not {config.k_cluster}")
    return TileSizes(
        rows=min(tile_m, next_power_of_2(problem.m)),
        k_shape=_grow(problem, [1] * len(problem.reduced), tile_k, in_memory_order=False),
        max_unroll=1,
        warps=next_power_of_2(cdiv(config.block_size, processor.wave_size)),
    )


def _grow(problem: Problem, k_shape: list[int], elements: int, in_memory_order: bool = True) -> list[int]:
    """Lengthen the sides, one dimension after another, until the tile has ``elements`` or covers K."""
    grown = list(k_shape)
    order = problem.k_memory_order if in_memory_order else range(len(grown))
    for d in order:
        affordable = grown[d] * elements // math.prod(grown)
        covering = next_power_of_2(problem.reduced[d].size)
        grown[d] = max(grown[d], min(affordable, covering))
    return grown


def _unrolling(problem: Problem, k_shape: list[int], max_unroll: int) -> tuple[int, int]:
    """The dimension along which the loop is unrolled, and by how much.

    It is the first that one tile does not cover, so that each running result meets its indices in rising order.
    """
    for d, dim in enumerate(problem.reduced):
        tiles = cdiv(dim.size, k_shape[d])
        if tiles > 1:
            return d, _even_unroll(tiles, max_unroll)
    return 0, 1


def _even_unroll(tiles: int, max_unroll: int) -> int:
    """Take the fewest steps, and share the tiles evenly among them: 9 tiles with a limit of 8 go as 5 and 4."""
    steps = cdiv(tiles, max_unroll)
    return cdiv(tiles, steps)


def _kernel_constants(problem: Problem, sizes: TileSizes) -> tuple[RowTile, KTile]:
    """All that the kernel is told about its tile at compile time."""
    k_shape = sizes.k_shape
    order = problem.k_memory_order

    # Vector loads run along the dimension that is fastest in memory, and cannot be longer than the tile is there.
    m_multiples = [1] * len(problem.kept)
    k_multiples = [1] * len(problem.reduced)
    if problem.m_is_fastest:
        vector = min(problem.vector, sizes.rows)
        m_multiples[0] = vector
    else:
        vector = min(problem.vector, k_shape[order[0]])
        k_multiples[order[0]] = vector

    element_strides = [1] * len(k_shape)
    for position, d in enumerate(order):
        element_strides[d] = math.prod(k_shape[faster] for faster in order[:position])

    unrolled_dim, unroll = _unrolling(problem, k_shape, sizes.max_unroll)
    step_shape = list(k_shape)
    step_shape[unrolled_dim] *= unroll
    whole_steps, remainder = divmod(problem.reduced[unrolled_dim].size, step_shape[unrolled_dim])
    if remainder == 0:
        step_kinds = [0]
    elif whole_steps == 0:
        step_kinds = [1]
    else:
        step_kinds = [0, 1]

    rows = RowTile(
        size=sizes.rows,
        needs_mask=problem.m % sizes.rows != 0,
        size_multiples=tuple(m_multiples),
        vector=vector,
        contiguous=problem.m_is_fastest and problem.kept[0].x_stride == 1,
    )
    k_tile = KTile(
        shape=tuple(k_shape),
        element_strides=tuple(element_strides),
        needs_mask=tuple(dim.size % side != 0 for dim, side in zip(problem.reduced, step_shape, strict=True)),
        size_multiples=tuple(k_multiples),
        vector=vector,
        unrolled_dim=unrolled_dim,
        unroll=unroll,
        step_kinds=tuple(step_kinds),
    )
    return rows, k_tile


def interpreter_seconds(problem: Problem, choice: Choice) -> float:
    """Modelled for one CPU core. A tile costs 2 ms, 1 ms for each dimension, and 50 ns for each element."""
    dims = len(problem.kept) + len(problem.reduced)
    seconds_per_tile = 1e-3 * (2 + dims) + 5e-8 * (choice.rows.size * choice.k_tile.size)
    tiles_per_program = choice.steps_per_part * choice.k_tile.unroll + 4  # its start and end cost as much as 4 tiles
    return choice.programs * tiles_per_program * seconds_per_tile
