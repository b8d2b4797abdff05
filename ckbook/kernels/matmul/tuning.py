"""The tile sizes of a GEMM, and the rules that choose them. Nothing here launches or times a kernel."""

import dataclasses
import operator
from dataclasses import dataclass

import torch
from triton import JITFunction

from ckbook import hardware, layout
from ckbook.base import drivers
from ckbook.base.integers import block_side, cdiv
from ckbook.runtime.devices import Processor

from . import hopper_cost_model, tile_maps, tma_descriptors
from .problem import Problem

# For the kernels that work element by element. The interpreter's time follows the number of programs, so it gets
# large blocks.
BLOCK_ON_CPU = 16384
SUM_BLOCK_ON_GPU = 512
GRAD_BLOCK_ON_GPU = 2048
GRAD_WARPS = 8

_LEAST_SIDE = 16  # of a block in `tl.dot`
_LEAST_INT8_BLOCK_K = 32  # the depth of the int8 matrix instructions
_LDS_RESERVE = 1024  # bytes, for barriers and alignment
_MOST_TILES_TO_RATE = 1 << 20  # to rate a map, the host lists all its tiles

# For the warp-specialised kernel.
CONSUMER_ROWS = 64
MOST_BLOCKS = 3
_WIDEST = {64: 320, 128: 320, 192: 208}  # by height: the widest accumulator that the registers can hold
_MOST_SPARE_SLOTS = 4
_BARRIER_BYTES = 512

# For the fp32 kernel.
_FP32_BLOCK_K = 16
_FP32_SPEEDS = {(128, 256): 1.0, (64, 128): 0.94, (64, 64): 0.88}
"""Its tiles, and their speeds beside the fastest, as measured on large GEMMs."""

_KERNELS = ("pointer", "descriptor", "specialized", "fp32")
_LIMITS = {
    "block_m": (16, 384),
    "block_n": (16, 384),
    "block_k": (16, 512),
    "num_warps": (1, 16),
    "num_stages": (1, 16),
    "split_k": (1, 256),
    "group_m": (1, 1024),
}


@dataclass(frozen=True)
class GemmConfig:
    """The tiles of a GEMM: one program computes ``block_m`` x ``block_n`` of C, in steps of ``block_k`` along K.

    These three are CK's kMPerBlock, kNPerBlock and kKPerBlock. They are powers of two, except in two of Hopper's
    kernels. There, with ``swap``, ``block_m`` and ``block_n`` trade the following rules:

    - The TMA kernel's ``block_n`` may be a sum of two powers of two, such as 192 or 288.
    - The warp-specialised kernel's ``block_m`` is 64, 128 or 192, and its ``block_n`` is a sum of up to three
      powers of two, such as 208. Its ``block_k`` is 64, its ``split_k`` 1, and its ``num_warps`` 4: it has that many
      for each 64 of ``block_m``.

    The fp32 kernel can run only tiles of 64 x 64, 64 x 128 and 128 x 256, with ``block_k=16`` and 4 or 8 warps.

    Attributes:
        num_warps: the waves in a block. CK's kBlockSize is this times the wave size.
        num_stages: the steps along K that are in flight at once.
        split_k: the programs that share one tile, each over a part of K.
        group_m: the rows of tiles in one band of the "grouped" map.
        kernel: "pointer"; or on Hopper "descriptor" for the TMA kernel, "specialized" for the warp-specialised one and
            "fp32" for true fp32. Where those cannot run, the pointer kernel runs with the nearest tiles that it has.
        swap: for "descriptor" and "specialized": multiply as B A^T, so that the accumulator holds a tile of C
            transposed.
    """

    block_m: int = 128
    block_n: int = 128
    block_k: int = 32
    num_warps: int = 4
    num_stages: int = 2
    split_k: int = 1
    group_m: int = 8
    kernel: str = "pointer"
    swap: bool = False

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise TypeError(f"{name} must be a whole number, not {value!r}")
            if not low <= value <= high:
                raise ValueError(f"{name} must be between {low} and {high}, not {value}")
            if not isinstance(value, int):  # such as one of NumPy's integers
                object.__setattr__(self, name, operator.index(value))
        if self.kernel not in _KERNELS:
            raise ValueError(f"kernel must be 'pointer', 'descriptor', 'specialized' or 'fp32', not {self.kernel!r}")
        if self.swap and self.kernel in ("pointer", "fp32"):
            raise ValueError("swap needs kernel='descriptor' or kernel='specialized'")
        if self.kernel == "specialized":
            self._check_specialized_tile()
        else:
            self._check_powers_of_2()

    def _check_specialized_tile(self) -> None:
        height, width = self.sides
        height_name, width_name = ("block_n", "block_m") if self.swap else ("block_m", "block_n")
        if (self.block_k, self.num_warps, self.split_k) != (CONSUMER_ROWS, 4, 1):
            raise ValueError("kernel='specialized' needs block_k=64, num_warps=4 and split_k=1")
        if self.num_stages < 2:
            raise ValueError("kernel='specialized' needs num_stages of at least 2")
        if height not in _WIDEST:
            raise ValueError(f"{height_name} must be one of {[*_WIDEST]}, not {height}")
        if width % _LEAST_SIDE != 0 or width.bit_count() > MOST_BLOCKS:
            raise ValueError(f"{width_name} must be a sum of at most three powers of two from 16 up, not {width}")
        if width > _WIDEST[height]:
            raise ValueError(f"with {height_name}={height}, {width_name} can be at most {_WIDEST[height]}, not {width}")

    def _check_powers_of_2(self) -> None:
        accumulator_width = "block_m" if self.swap else "block_n"
        for name in ("block_m", "block_n", "block_k", "num_warps"):
            value = getattr(self, name)
            first = power_of_2_below(value)
            rest = value - first
            if rest == 0:
                continue
            if self.kernel != "descriptor" or name != accumulator_width:
                raise ValueError(f"{name} must be a power of two, such as {first}, not {value}")
            if rest < _LEAST_SIDE or rest != power_of_2_below(rest):
                raise ValueError(f"{name} must be a sum of at most two powers of two from 16 up, not {value}")

    @property
    def sides(self) -> tuple[int, int]:
        """The rows and columns of the accumulator."""
        return (self.block_n, self.block_m) if self.swap else (self.block_m, self.block_n)


def power_of_2_below(number: int) -> int:
    """The largest power of two that is at most ``number``."""
    return 1 << (number.bit_length() - 1)


def powers_of_2_in(number: int) -> list[int]:
    """The different powers of two that add up to ``number``, the largest first."""
    return [1 << bit for bit in reversed(range(number.bit_length())) if number >> bit & 1]


def pack_config(config: GemmConfig) -> tuple[int, ...]:
    """The config as integers, which an operator's schema can carry."""
    sizes = [getattr(config, name) for name in _LIMITS]
    return (*sizes, _KERNELS.index(config.kernel), int(config.swap))


def unpack_config(packed: tuple[int, ...]) -> GemmConfig:
    *sizes, kernel, swap = packed
    return GemmConfig(**dict(zip(_LIMITS, sizes, strict=True)), kernel=_KERNELS[kernel], swap=bool(swap))


# Choosing the tiles


def choose_config(
    problem: Problem,
    processor: Processor,
    wanted: GemmConfig | None,
    splits: tuple[int, ...] = hopper_cost_model.SPLITS,
) -> GemmConfig:
    """The best known configuration, or else ``wanted``, adapted if its kernel cannot run here.

    ``splits`` are the values of split_k among which Hopper's cost model may choose.
    """
    is_int8 = problem.dtype == torch.int8
    if is_int8 and processor.is_nvidia and not drivers.is_supported(processor.arch):
        raise drivers.unsupported_gpu(processor.arch, "an int8 GEMM")  # Triton would print pages of IR, then fail

    if wanted is None:
        if processor.is_interpreter:
            return _interpreter_config(problem)
        if processor.is_hopper and tma_descriptors.can_load(problem):
            row, split_k = hopper_cost_model.best_candidate(problem, processor.compute_units, splits)
            return hopper_config(row, split_k, problem.dtype.itemsize)
        nothing_to_transpose = problem.a.transposed and problem.b.transposed
        if _can_run_fp32_kernel(problem, processor) and not nothing_to_transpose:
            return _fp32_config(problem, processor)
        return _pointer_config(problem, processor)

    if not _can_run(wanted, problem, processor):
        wanted = _fit_pointer_config(wanted, problem, processor)
    if is_int8 and wanted.block_k < _LEAST_INT8_BLOCK_K:
        raise ValueError(f"an int8 GEMM needs a block_k of at least {_LEAST_INT8_BLOCK_K}, not {wanted.block_k}")
    return wanted


def _can_run(config: GemmConfig, problem: Problem, processor: Processor) -> bool:
    """Whether the kernel that ``config`` names can run this problem, with these tiles."""
    if config.kernel == "descriptor":
        has_tma_kernel = processor.is_hopper or processor.is_interpreter
        can_load = tma_descriptors.can_load(problem) and tma_descriptors.can_cut(problem.b, config.block_n)
        return has_tma_kernel and can_load
    if config.kernel == "specialized":
        return processor.is_hopper and tma_descriptors.can_specialize(problem)
    if config.kernel == "fp32":
        has_tile = config.sides in _FP32_SPEEDS and config.block_k == _FP32_BLOCK_K and config.num_warps in (4, 8)
        return has_tile and _can_run_fp32_kernel(problem, processor)
    return True  # the pointer kernel takes any problem


def _interpreter_config(problem: Problem) -> GemmConfig:
    """The interpreter's time follows the number of steps, so its tiles are large."""
    return GemmConfig(
        block_m=block_side(problem.m, _LEAST_SIDE, 256),
        block_n=block_side(problem.n, _LEAST_SIDE, 256),
        block_k=block_side(problem.k, _LEAST_INT8_BLOCK_K, 128),
    )


def hopper_config(row: int, split_k: int, itemsize: int = 2) -> GemmConfig:
    """One row of the cost model's table as a configuration."""
    table = hopper_cost_model.TILES
    return GemmConfig(
        block_m=int(table.block_m[row]),
        block_n=int(table.block_n[row]),
        block_k=int(table.block_k[row]) * 2 // itemsize,  # a step covers as many bytes as with 16-bit elements
        num_warps=int(table.num_warps[row]),
        num_stages=int(table.num_stages[row]),
        split_k=split_k,
        group_m=int(table.group_m[row]),
        kernel="specialized" if table.specialized[row] else "descriptor",
        swap=bool(table.swap[row]),
    )


def _can_run_fp32_kernel(problem: Problem, processor: Processor) -> bool:
    if not processor.is_hopper or problem.on_matrix_cores or problem.has_own_epilogue:
        return False
    return problem.has_plain_matrices and problem.k >= _FP32_BLOCK_K


def _fp32_config(problem: Problem, processor: Processor) -> GemmConfig:
    """The tile with which the busiest compute unit ends first."""

    def modelled_time(tile: tuple[int, int]) -> float:
        rounds = cdiv(_tile_count(problem, *tile), processor.compute_units)
        return rounds * tile[0] * tile[1] / _FP32_SPEEDS[tile]

    block_m, block_n = min(_FP32_SPEEDS, key=modelled_time)
    tiles = _tile_count(problem, block_m, block_n)
    is_smallest = (block_m, block_n) == min(_FP32_SPEEDS)  # K is split only where even these are too few
    return GemmConfig(
        block_m,
        block_n,
        _FP32_BLOCK_K,
        num_warps=8 if block_m == 128 else 4,
        split_k=_parts_of_k(problem, tiles, _FP32_BLOCK_K, processor) if is_smallest else 1,
        kernel="fp32",
    )


def _parts_of_k(problem: Problem, tiles: int, block_k: int, processor: Processor) -> int:
    """If tiles are few, K is split. The aim is two programs for each compute unit, each with at least 8 steps."""
    parts_to_fill_the_gpu = 2 * processor.compute_units // max(1, tiles)
    parts_in_k = problem.k // (8 * block_k)
    return power_of_2_below(max(1, min(parts_to_fill_the_gpu, parts_in_k, 128)))


def _pointer_config(problem: Problem, processor: Processor) -> GemmConfig:
    """A plain rule of thumb for any GPU. No cost model stands behind its numbers."""
    # Start from 128 x 128. While some compute unit would get no tile, go down as far as 64 x 64.
    # In true fp32 a row-major B has bank conflicts in LDS. A transposed one has none, and prefers a lower tile.
    is_fast_fp32 = processor.is_hopper and not problem.on_matrix_cores and problem.b.transposed
    block_m = block_side(problem.m, _LEAST_SIDE, 64 if is_fast_fp32 else 128)
    block_n = block_side(problem.n, _LEAST_SIDE, 128)
    while _tile_count(problem, block_m, block_n) < processor.compute_units and max(block_m, block_n) > 64:
        block_m, block_n = _halve_the_longer(block_m, block_n)

    # One step along K reads this many bytes of each row of A and B.
    step_bytes = 128 if problem.on_matrix_cores and processor.is_nvidia else 64
    least_k = _LEAST_INT8_BLOCK_K if problem.dtype == torch.int8 else _LEAST_SIDE
    block_k = block_side(problem.k, least_k, step_bytes // problem.dtype.itemsize)

    is_large_tile = block_m * block_n >= 128 * 128
    config = GemmConfig(
        block_m,
        block_n,
        block_k,
        num_warps=8 if is_large_tile and problem.on_matrix_cores else 4,
        num_stages=3 if processor.has_async_copy else 2,
        split_k=_parts_of_k(problem, _tile_count(problem, block_m, block_n), block_k, processor),
    )
    return _fit_pointer_config(config, problem, processor)


def _fit_pointer_config(config: GemmConfig, problem: Problem, processor: Processor) -> GemmConfig:
    """The configuration of the pointer kernel that is nearest to ``config`` and fits into LDS."""
    lds_bytes = processor.lds_bytes
    if processor.arch == "gfx950":  # Triton keeps every stage in LDS there, and pads it against bank conflicts
        lds_bytes = lds_bytes * 7 // 8

    block_m = power_of_2_below(config.block_m)
    block_n = power_of_2_below(config.block_n)
    if processor.is_amd:  # the whole tile of C may pass through LDS on its way out
        while block_m * block_n * _stored_itemsize(problem, config) > lds_bytes:
            block_m, block_n = _halve_the_longer(block_m, block_n)

    # Each stage holds block_k columns of the tile's rows of A and B. Shorten the step until two stages fit.
    columns_in_lds = lds_bytes // ((block_m + block_n) * problem.dtype.itemsize)
    block_k = config.block_k
    while block_k > _LEAST_INT8_BLOCK_K and 2 * block_k > columns_in_lds:
        block_k //= 2
    num_stages = max(1, min(config.num_stages, columns_in_lds // block_k))
    return GemmConfig(block_m, block_n, block_k, config.num_warps, num_stages, config.split_k, config.group_m)


def _halve_the_longer(block_m: int, block_n: int) -> tuple[int, int]:
    return (block_m // 2, block_n) if block_m >= block_n else (block_m, block_n // 2)


def _tile_count(problem: Problem, block_m: int, block_n: int) -> int:
    return cdiv(problem.m, block_m) * cdiv(problem.n, block_n)


def _stored_itemsize(problem: Problem, config: GemmConfig) -> int:
    """The bytes of an element as the kernel stores it. Partial sums are fp32 or int32."""
    return 4 if config.split_k > 1 else problem.c.dtype.itemsize


def strip_width(problem: Problem, config: GemmConfig, processor: Processor) -> int:
    """The widest strip of the TMA kernel's accumulator, up to 128 columns, that fits through LDS on its way to C."""
    height, width = config.sides
    free_bytes = processor.lds_bytes - _LDS_RESERVE
    if width == power_of_2_below(width):
        # With one accumulator, the stages are already being refilled for the next tile. With two, they are free.
        stage_bytes = (height + width) * config.block_k * problem.dtype.itemsize
        free_bytes -= config.num_stages * stage_bytes
    columns_that_fit = max(free_bytes // (height * _stored_itemsize(problem, config)), _LEAST_SIDE)
    return power_of_2_below(min(width, 128, columns_that_fit))


def spare_slots(config: GemmConfig, processor: Processor) -> int:
    """How many strips of C each consumer of the warp-specialised kernel can hold in the LDS that the stages leave."""
    height, width = config.sides
    row_bytes = 2 * config.block_k
    free_bytes = processor.lds_bytes - _BARRIER_BYTES - config.num_stages * (height + width) * row_bytes
    return max(1, min(free_bytes // (height * row_bytes), _MOST_SPARE_SLOTS))


def tile_for_summing(problem: Problem, processor: Processor) -> tuple[int, int]:
    """The rows and columns of a tile in the kernel that adds the partial sums of split-K."""
    elements = BLOCK_ON_CPU if processor.is_interpreter else SUM_BLOCK_ON_GPU
    most_columns = 32 if problem.c.transposed else 128  # a store that runs down the rows needs a taller tile
    block_n = block_side(problem.n, 1, most_columns)
    return elements // block_n, block_n


# Choosing the order of the tiles, and the grid


def choose_tile_map(problem: Problem, config: GemmConfig, processor: Processor, name: str) -> JITFunction:
    """The map that is called ``name``, or the best one for "auto"."""
    if name != "auto":
        return tile_maps.tile_map_named(name)
    if config.swap:  # neighbouring programs should share the wider operand, which is now A
        return tile_maps.grouped_by_columns
    gpu = _with_its_own_chiplets(processor)
    m_tiles = cdiv(problem.m, config.block_m)
    n_tiles = cdiv(problem.n, config.block_n)
    if gpu is None or gpu.chiplets == 1 or not 0 < m_tiles * n_tiles <= _MOST_TILES_TO_RATE:
        return tile_maps.grouped

    # With chiplets no map is always best, so the cache model rates each on the first two rounds of tiles.
    def fetched_bytes(candidate: str) -> int:
        order = layout.tile_order(candidate, m_tiles, n_tiles, group_m=config.group_m)
        first_rounds = order[: 2 * gpu.compute_units]
        return hardware.cache_reuse(first_rounds, gpu, block_m=config.block_m, block_n=config.block_n).fetched_bytes

    return tile_maps.tile_map_named(min(layout.TILE_MAPS, key=fetched_bytes))


def _with_its_own_chiplets(processor: Processor) -> hardware.Architecture | None:
    """GPUs of one target are built from the same chiplet, but not from as many: an MI300X has 8, an MI300A 6."""
    model = hardware.ARCHITECTURES.get(processor.arch)
    if model is None:
        return None
    units_per_chiplet = model.compute_units // model.chiplets
    chiplets, left_over = divmod(processor.compute_units, units_per_chiplet)
    if left_over:  # a cut-down chip, whose chiplets are not known
        return None
    return dataclasses.replace(model, compute_units=processor.compute_units, chiplets=chiplets)


def work_items(problem: Problem, config: GemmConfig) -> int:
    """A work item is one tile of C over one part of K. The pointer kernel has a program for each."""
    return _tile_count(problem, config.block_m, config.block_n) * config.split_k


def persistent_programs(items: int, processor: Processor) -> int:
    """The TMA kernel's programs: at most one for each compute unit, and fewer if they need no more rounds.

    On 132 compute units, 512 work items take four rounds. They also take four with 128 programs, and then each round is
    a neat rectangle of tiles.
    """
    rounds = max(1, cdiv(items, processor.compute_units))
    enough = cdiv(items, 8 * rounds) * 8  # rounded up to a multiple of 8
    return min(items, processor.compute_units, enough)


def interpreter_seconds(problem: Problem, config: GemmConfig) -> float:
    """Modelled for one CPU core. Each step along K and each store has a fixed cost, plus a cost for each element."""
    steps = cdiv(cdiv(problem.k, config.block_k), config.split_k)
    step_seconds = 3e-3 + 9e-8 * (config.block_m + config.block_n) * config.block_k
    store_seconds = 6e-3 + 3e-8 * config.block_m * config.block_n
    return work_items(problem, config) * (steps * step_seconds + store_seconds)
