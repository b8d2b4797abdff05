"""Choosing tiles on Hopper: a model of the descriptor kernel's time, and the configuration that it rates best.

A product runs in rounds of one tile for each compute unit, and a last round that is nearly empty costs as much as a
full one. So the best tile is the one whose count just fills a whole number of rounds, weighed against how efficient
that tile is. The constants are in ``hopper_costs.json``; ``scripts/tune_gemm.py`` measures and fits them.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .config import GemmConfig
from .problem import Problem

COSTS_FILE = Path(__file__).with_name("hopper_costs.json")
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_GROUP_M = 16  # a round of 128 x 256 tiles is then a square of C
_LARGEST_SECOND_BAND = 4096
_LEAST_BANDED_TIME = 70.0  # microseconds; below this, the host could not keep up with two launches


class Tiles(NamedTuple):
    """Columns of the table: one entry for each candidate. Times are in microseconds, for 16-bit operands."""

    block_m: Any
    block_n: Any
    block_k: Any
    num_warps: Any
    num_stages: Any
    swap: Any
    step: Any
    """One step along K, when its operands arrive in time."""
    traffic: Any
    """The loads of one step, when every compute unit is loading."""
    store: Any
    """Starting and storing one tile."""
    sharing_a: Any
    """The share by which fetching A slows down when many tiles read the same part of it."""
    sharing_b: Any


class Machine(NamedTuple):
    """Costs that all tiles share, in microseconds."""

    launch: float
    per_megabyte: float
    split: float
    """The second launch of a split product."""
    per_million_partials: float
    per_padded_row: float
    """What the copy engine loses in each step, for 128 bytes that it has to fill with zeros."""
    heat: float
    """The share by which a step slows down when every compute unit works."""


def modelled_time(m: Any, n: Any, k: Any, split_k: Any, tiles: Tiles, machine: Machine, units: int) -> Any:
    """Microseconds for a 16-bit m x n x k product. The arguments are arrays that broadcast."""
    m_tiles, n_tiles = np.ceil(m / tiles.block_m), np.ceil(n / tiles.block_n)
    jobs = m_tiles * n_tiles * split_k
    rounds = np.ceil(jobs / units)
    busy = jobs / (rounds * units)
    steps = np.ceil(np.ceil(k / tiles.block_k) / split_k)
    padding = (np.maximum(tiles.block_m - m, 0) + np.maximum(tiles.block_n - n, 0)) * tiles.block_k / 64
    step = _slower(tiles.step * (1 + machine.heat * busy), tiles.traffic * busy + machine.per_padded_row * padding)
    rows = m * (1 + tiles.sharing_a * (1 - 1 / n_tiles)) + n * (1 + tiles.sharing_b * (1 - 1 / m_tiles))
    memory = machine.per_megabyte * 2e-6 * rows * k
    summing = (split_k > 1) * (machine.split + machine.per_million_partials * 1e-6 * split_k * m * n)
    return machine.launch + rounds * tiles.store + _slower(rounds * steps * step, memory) + summing


def _slower(first: Any, second: Any) -> Any:
    """Two things that mostly overlap take a little longer than the slower one."""
    return (first**4 + second**4) ** 0.25


def candidate(tiles: Tiles, row: int, split_k: int, itemsize: int = 2) -> GemmConfig:
    """One row of the table as a configuration. A step covers the same bytes whatever the element type."""
    block_m, block_n, block_k, warps, stages, swap = (int(column[row]) for column in tiles[:6])
    block_k = block_k * 2 // itemsize
    return GemmConfig(block_m, block_n, block_k, warps, stages, split_k, _GROUP_M, "descriptor", bool(swap))


def _load_costs() -> tuple[Tiles, Machine]:
    costs = json.loads(COSTS_FILE.read_text())
    return Tiles(*np.array(costs["tiles"], dtype=float).T), Machine(**costs["machine"])


TILES, MACHINE = _load_costs()


def best_config(problem: Problem, units: int) -> GemmConfig:
    k = problem.k * problem.dtype.itemsize / 2
    splits = np.array(SPLITS)[:, None]
    times = modelled_time(problem.m, problem.n, k, splits, TILES, MACHINE, units)
    times[(splits > 1) & ~worth_splitting(problem.m, problem.n, k, splits, TILES, units)] = np.inf
    split, row = np.unravel_index(times.argmin(), times.shape)
    return candidate(TILES, int(row), SPLITS[split], problem.dtype.itemsize)


def first_band(problem: Problem, units: int) -> int | None:
    """The rows of a first launch, if two launches with tiles of their own clearly beat the best single one."""
    m, n, k = problem.m, problem.n, problem.k * problem.dtype.itemsize / 2

    def best_time(rows: Any) -> Any:
        return modelled_time(rows[:, None], n, k, 1, TILES, MACHINE, units).min(axis=1)

    single = best_time(np.array([m]))[0]
    firsts = np.arange(max((m - _LARGEST_SECOND_BAND) // 128, 1) * 128, m, 128)
    if single < _LEAST_BANDED_TIME or not len(firsts):
        return None
    double = best_time(firsts) + best_time(m - firsts) - MACHINE.launch / 2  # the second start is partly hidden
    return int(firsts[double.argmin()]) if double.min() < 0.96 * single else None


def worth_splitting(m: int, n: int, k: float, split_k: Any, tiles: Tiles, units: int) -> Any:
    """K is split only where tiles are few, which also keeps the partial results small."""
    count = np.ceil(m / tiles.block_m) * np.ceil(n / tiles.block_n)
    return (count * split_k <= units) & (k >= 2 * split_k * tiles.block_k)
