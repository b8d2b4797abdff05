"""A model of the time of Hopper's two kernels for the matrix cores, which chooses among a table of candidate tiles.

A GEMM runs in rounds of one tile for each compute unit, and a last round that is nearly empty costs as much as a full
one. This is wave quantisation. So the best tile is one whose count just fills a whole number of rounds, weighed against
how efficient that tile is.

The constants are in ``hopper_costs.json``. They were measured on an H100 and fitted by ``scripts/tune_gemm.py``. All
times are in microseconds, and for 16-bit operands.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import tma_descriptors
from .problem import Problem

COSTS_FILE = Path(__file__).with_name("hopper_costs.json")
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
"""The values of split_k that are considered."""

_LONGEST_COLUMN = 16  # in tiles; if they go down a longer one, too few of a round share their part of A
_MOST_SPECIALIZED_ROUNDS = 6  # beyond this, a tile that fits gains little, and that kernel was measured to lose
_BAND_STEP = 128  # the top band's rows are a multiple of this
_MOST_BOTTOM_ROWS = 4096  # bounds the search for the place to cut
_LEAST_BANDED_TIME = 70.0  # below this, the host could not keep up with two launches
_BANDS_MUST_REACH = 0.97  # of the time of one launch, to count as clearly faster

Numbers = np.ndarray | float


class TileTable(NamedTuple):
    """The candidate tiles. Each field is a column, with one entry for each candidate."""

    # Fields of the candidate's `GemmConfig`.
    block_m: np.ndarray
    block_n: np.ndarray
    block_k: np.ndarray
    num_warps: np.ndarray
    num_stages: np.ndarray
    group_m: np.ndarray
    """With 16, a round of 128 x 256 tiles covers a square of C. With 1 and ``swap``, the tiles go down the columns."""
    swap: np.ndarray
    specialized: np.ndarray
    """1 for the warp-specialised kernel, and 0 for the TMA kernel."""

    # Its fitted costs.
    step: np.ndarray
    """The time of one step along K, when its operands arrive in time."""
    traffic: np.ndarray
    """The time of one step's loads, when every compute unit is loading."""
    start: np.ndarray
    """What the kernel adds to the fixed time of a launch."""
    store: np.ndarray
    """The time to start one tile and to store it."""
    sharing_a: np.ndarray
    """The fraction by which fetching A slows down when many tiles read the same part of it."""
    sharing_b: np.ndarray
    """The same for B."""


class MachineCosts(NamedTuple):
    """The fitted costs that all tiles share."""

    launch: float
    """The fixed time of a launch."""
    per_megabyte: float
    """The time to fetch a megabyte of A or B from memory."""
    split: float
    """The fixed time of split-K's second launch."""
    per_million_partials: float
    """What a million partial sums add to the time of split-K."""
    per_padded_row: float
    """What TMA loses in each step, for each 128 bytes past a matrix's edge that it has to fill with zeros."""
    heat: float
    """The fraction by which a step slows down when every compute unit works."""


def _load_costs() -> tuple[TileTable, MachineCosts]:
    costs = json.loads(COSTS_FILE.read_text())
    columns = np.array(costs["tiles"], dtype=float).T
    return TileTable(*columns), MachineCosts(**costs["machine"])


TILES, MACHINE = _load_costs()


def modelled_time(
    m: Numbers, n: Numbers, k: Numbers, split_k: Numbers, tiles: TileTable, machine: MachineCosts, compute_units: int
) -> np.ndarray:
    """The time of an m x n x k GEMM with each of the tiles. The sizes may be arrays that broadcast against them."""
    m_tiles = np.ceil(m / tiles.block_m)
    n_tiles = np.ceil(n / tiles.block_n)
    work_items = m_tiles * n_tiles * split_k
    rounds = np.ceil(work_items / compute_units)
    busy = work_items / (rounds * compute_units)  # the fraction of the compute units that work, on average

    # In a step along K, the matrix instructions overlap with the loads.
    rows_past_the_edge = np.maximum(tiles.block_m - m, 0) + np.maximum(tiles.block_n - n, 0)
    padded_rows = rows_past_the_edge * tiles.block_k / 64  # in units of 128 bytes, which are 64 elements
    multiplying = tiles.step * (1 + machine.heat * busy)
    loading = tiles.traffic * busy + machine.per_padded_row * padded_rows
    steps = np.ceil(np.ceil(k / tiles.block_k) / split_k)
    main_loop = rounds * steps * _overlap(multiplying, loading)

    # The main loop as a whole overlaps with fetching A and B from memory. An element is 2e-6 megabytes.
    rows_of_a = m * (1 + tiles.sharing_a * (1 - 1 / n_tiles))
    rows_of_b = n * (1 + tiles.sharing_b * (1 - 1 / m_tiles))
    fetching = machine.per_megabyte * 2e-6 * (rows_of_a + rows_of_b) * k

    second_launch = machine.split + machine.per_million_partials * 1e-6 * split_k * m * n
    summing = np.where(split_k > 1, second_launch, 0.0)
    start = machine.launch + tiles.start
    time = start + rounds * tiles.store + _overlap(main_loop, fetching) + summing

    # In three cases a tile is slower than this says, so it is ruled out.
    column_is_too_long = (tiles.group_m == 1) & (m_tiles > _LONGEST_COLUMN)
    is_padded = (tiles.specialized == 1) & (rows_past_the_edge > 0)
    has_too_many_rounds = (tiles.specialized == 1) & (rounds > _MOST_SPECIALIZED_ROUNDS)
    return np.where(column_is_too_long | is_padded | has_too_many_rounds, np.inf, time)


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The time of two things that mostly overlap: a little more than that of the slower one."""
    return (first**4 + second**4) ** 0.25


def best_candidate(problem: Problem, compute_units: int, splits: tuple[int, ...]) -> tuple[int, int]:
    """The row of `TILES` and the split_k that are modelled to be fastest."""
    m, n, k = _sizes_for_16_bits(problem)
    split_k = np.array(splits)[:, None]
    times = modelled_time(m, n, k, split_k, TILES, MACHINE, compute_units)  # [splits, tiles]
    allowed = (split_k == 1) | worth_splitting(m, n, k, split_k, compute_units)
    times[~(allowed & _usable(problem))] = np.inf
    split, row = np.unravel_index(times.argmin(), times.shape)
    return int(row), splits[split]


def _usable(problem: Problem) -> np.ndarray:
    """For each of `TILES`, whether it can run this problem."""
    usable = (TILES.specialized == 0) | tma_descriptors.can_specialize(problem)
    if len(problem.b.rows.sizes) > 1:
        usable &= [tma_descriptors.can_cut(problem.b, int(block_n)) for block_n in TILES.block_n]
        usable &= TILES.swap == 0  # as X, such a B would pass through the registers, which is slow
    return usable


def worth_splitting(m: int, n: int, k: float, split_k: Numbers, compute_units: int) -> np.ndarray:
    """For each of `TILES`, whether all the parts fit into one round, and each has at least two steps along K.

    So K is split only where tiles are few, which also keeps the partial sums small. Only the TMA kernel splits K.
    """
    tile_count = np.ceil(m / TILES.block_m) * np.ceil(n / TILES.block_n)
    return (TILES.specialized == 0) & (tile_count * split_k <= compute_units) & (k >= 2 * split_k * TILES.block_k)


def rows_of_top_band(problem: Problem, compute_units: int) -> int | None:
    """Where to cut C, if two launches with tiles of their own clearly beat the best single launch."""
    m, n, k = _sizes_for_16_bits(problem)
    usable = _usable(problem)

    def best_times(rows: np.ndarray) -> np.ndarray:
        """For each number of rows, the time with the best tile."""
        return modelled_time(rows[:, None], n, k, 1, TILES, MACHINE, compute_units)[:, usable].min(axis=1)

    one_launch = best_times(np.array([m]))[0]
    first_cut = max((m - _MOST_BOTTOM_ROWS) // _BAND_STEP, 1) * _BAND_STEP
    cuts = np.arange(first_cut, m, _BAND_STEP)
    if one_launch < _LEAST_BANDED_TIME or len(cuts) == 0:
        return None
    two_launches = best_times(cuts) + best_times(m - cuts) - MACHINE.launch  # the second is launched meanwhile
    if two_launches.min() < _BANDS_MUST_REACH * one_launch:
        return int(cuts[two_launches.argmin()])
    return None


def _sizes_for_16_bits(problem: Problem) -> tuple[int, int, float]:
    """M, N and K of the 16-bit GEMM that moves as many bytes as this one."""
    return problem.m, problem.n, problem.k * problem.dtype.itemsize / 2
