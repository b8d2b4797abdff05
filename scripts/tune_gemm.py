"""Measure and fit the cost model that chooses GEMM tiles on Hopper.

    python scripts/tune_gemm.py measure samples.json     on the GPU: time the table's tiles on random shapes
    python scripts/tune_gemm.py fit samples.json ...     anywhere (needs SciPy): rewrite hopper_costs.json

The fit starts from the present costs, and a cost that no timing depends on stays as it is. So to try a new tile, add a
row to hopper_costs.json with the costs of a similar tile, then measure and fit. `--first-row N` makes that quicker:
of the earlier rows only the best is timed on each shape, and the machine's costs are not fitted.
"""

import argparse
import functools
import json
import multiprocessing
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ckbook import kernels
from ckbook.bench.shapes import random_shape
from ckbook.bench.timing import device_times
from ckbook.kernels.matmul import hopper_cost_model as model
from ckbook.kernels.matmul.hopper_cost_model import TILES, MachineCosts, TileTable
from ckbook.kernels.matmul.tuning import hopper_config

GIVEN_COLUMNS = ("block_m", "block_n", "block_k", "num_warps", "num_stages", "group_m", "swap", "specialized")
"""The first columns of the table, which say what a tile is. The others are its costs, and are fitted."""
GIVEN = np.stack([getattr(TILES, name) for name in GIVEN_COLUMNS], axis=1)


# Measuring


def operands(m: int, n: int, k: int) -> list[torch.Tensor]:
    return [torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n)]


def check(row: int, split_k: int) -> None:
    """Compile one candidate into Triton's cache, and refuse to time it if it is wrong."""
    a, b = operands(777, 1024, 2048)
    config = hopper_config(row, split_k)
    expected = kernels.gemm_reference(a, b)
    error = kernels.gemm(a, b, config=config) - expected
    if not error.norm() < 3e-3 * expected.norm():  # written so that NaN fails too
        raise RuntimeError(f"{config} gives a wrong result")


def contenders(m: int, n: int, k: int, rows: range, compute_units: int) -> list[tuple[int, int]]:
    """The rows and values of split_k that have a chance on this shape, judged by their sizes."""
    worth_splitting = {split_k: model.worth_splitting(m, n, k, split_k, compute_units) for split_k in model.SPLITS}
    times = model.modelled_time(m, n, k, 1, TILES, model.MACHINE, compute_units)
    # The best of the earlier rows is the one that the others must beat.
    candidates = [(int(times[: rows.start].argmin()), 1)] if rows.start else []
    for row in rows:
        block_m = TILES.block_m[row]
        block_n = TILES.block_n[row]
        if np.isinf(times[row]):
            continue
        if block_m > max(64, 1.7 * m):  # much of the tile would be padding
            continue
        # Small tiles are inefficient, so they win only in a few rounds. They get more if one covers all of M.
        most_rounds = 3 if block_m < m else 16
        tile_count = np.ceil(m / block_m) * np.ceil(n / block_n)
        if block_m * block_n < 128 * 128 and tile_count > most_rounds * compute_units:
            continue
        splits = [split_k for split_k in model.SPLITS if split_k > 1 and worth_splitting[split_k][row]]
        two_largest = splits[-2:]
        candidates += [(row, split_k) for split_k in (1, *two_largest)]
    return candidates


def measure_shape(m: int, n: int, k: int, rows: range, compute_units: int) -> dict[str, Any]:
    """One sample. Each of its ``times`` is a list: the `GIVEN_COLUMNS`, split_k and the microseconds."""
    a, b = operands(m, n, k)
    candidates = contenders(m, n, k, rows, compute_units)
    calls: dict[Any, Callable[[], torch.Tensor]] = {}
    for candidate in candidates:
        calls[candidate] = functools.partial(kernels.gemm, a, b, config=hopper_config(*candidate))
    calls["cublas"] = functools.partial(torch.mm, a, b.T)
    medians = {name: statistics.median(times) for name, times in device_times(calls, rounds=1, burst=5).items()}
    entries = [[*map(int, GIVEN[row]), split_k, medians[row, split_k]] for row, split_k in candidates]
    return {"shape": [m, n, k], "cublas": medians["cublas"], "times": entries}


def measure(path: Path, seconds: float, seed: int, first_row: int) -> None:
    rows = range(first_row, len(GIVEN))
    with multiprocessing.get_context("spawn").Pool(min(16, multiprocessing.cpu_count())) as pool:
        # Triton compiles one kernel for an argument of 1, one for a multiple of 16, and one for any other.
        splits = [(row, split_k) for row in rows if not TILES.specialized[row] for split_k in (2, 16)]
        whole = [(row, 1) for row in range(len(GIVEN))]  # an earlier row is timed too; see `contenders`
        pool.starmap(check, whole + splits, chunksize=1)
    compute_units = torch.cuda.get_device_properties().multi_processor_count
    rng = random.Random(seed)
    end = time.monotonic() + seconds
    samples = []
    while time.monotonic() < end:
        m, n, k = random_shape(rng)
        samples.append(measure_shape(m, n, k, rows, compute_units))
    path.write_text(json.dumps({"device": torch.cuda.get_device_name(), "units": compute_units, "samples": samples}))


# Fitting


class Timings(NamedTuple):
    """Each field has one entry for each timing of one candidate on one shape."""

    sample: np.ndarray
    """The number of the shape."""
    row: np.ndarray
    """The candidate's row in the table."""
    m: np.ndarray
    n: np.ndarray
    k: np.ndarray
    split_k: np.ndarray
    measured: np.ndarray
    cublas: np.ndarray


def timings_of(samples: list[dict[str, Any]], compute_units: int) -> Timings:
    """Tiles that are no longer in the table are left out, and so are those that the model rules out for a shape."""
    row_of = {tuple(tile): row for row, tile in enumerate(GIVEN)}
    entries = []
    for number, sample in enumerate(samples):
        m, n, k = sample["shape"]
        is_allowed = np.isfinite(model.modelled_time(m, n, k, 1, TILES, model.MACHINE, compute_units))
        for *tile, split_k, microseconds in sample["times"]:
            if tuple(tile) in row_of and is_allowed[row_of[tuple(tile)]]:
                entries.append((number, row_of[tuple(tile)], m, n, k, split_k, microseconds, sample["cublas"]))
    timings = Timings(*np.array(entries).T)
    return timings._replace(sample=timings.sample.astype(int), row=timings.row.astype(int))


def fit(paths: list[Path], first_row: int) -> None:
    from scipy.optimize import least_squares

    runs = [json.loads(path.read_text()) for path in paths]
    samples = [sample for run in runs for sample in run["samples"]]
    timings = timings_of(samples, runs[0]["units"])
    entries_of_samples = [np.flatnonzero(timings.sample == number) for number in range(len(samples))]
    best_of_samples = np.array([timings.measured[entries].min() for entries in entries_of_samples])
    best = best_of_samples[timings.sample]
    present = np.concatenate([model.MACHINE, np.stack(TILES[len(GIVEN_COLUMNS) :], axis=1).ravel()])
    is_unknown = present > 0  # the TMA kernel adds nothing to the time of a launch, by definition
    is_unknown[: len(model.MACHINE)] = first_row == 0

    # The unknowns are the logarithms of each cost over its present value, which keeps every cost positive.
    def costs(logs: np.ndarray) -> tuple[MachineCosts, np.ndarray]:
        """The machine's costs, and the whole table as [tiles, columns]."""
        all_costs = present.copy()
        all_costs[is_unknown] *= np.exp(logs)
        machine, tile_costs = np.split(all_costs, [len(MachineCosts._fields)])
        return MachineCosts(*machine), np.hstack([GIVEN, tile_costs.reshape(len(GIVEN), -1)])

    def predict(logs: np.ndarray) -> np.ndarray:
        machine, table = costs(logs)
        tiles = TileTable(*table[timings.row].T)
        return model.modelled_time(timings.m, timings.n, timings.k, timings.split_k, tiles, machine, runs[0]["units"])

    def residuals(logs: np.ndarray) -> np.ndarray:
        weights = (best / timings.measured) ** 3  # errors matter most where a tile is close to the best
        errors = weights * np.log(predict(logs) / timings.measured)
        pull_towards_present = 0.4 * logs  # for costs that few timings depend on
        return np.concatenate([errors, pull_towards_present])

    logs = least_squares(residuals, np.zeros(is_unknown.sum()), loss="soft_l1", f_scale=0.1, max_nfev=40).x
    machine, table = costs(logs)
    source = f"{len(samples)} random shapes, measured on {runs[0]['device']}"
    if first_row:
        source = f"{json.loads(model.COSTS_FILE.read_text())['fitted_to']}; then {source}"
    write_costs(source, machine, table)

    predicted = predict(logs)
    chosen = [entries[predicted[entries].argmin()] for entries in entries_of_samples]
    print_speed("the best candidate", best[chosen] / timings.measured[chosen])
    print_speed("cuBLAS", timings.cublas[chosen] / timings.measured[chosen])


def print_speed(peer: str, ratios: np.ndarray) -> None:
    mean = np.exp(np.log(ratios).mean())
    lowest = np.percentile(ratios, [0, 1, 5]).round(3)
    print(f"speed of the chosen tile against {peer}: geometric mean {mean:.3f}; least, 1% and 5%: {lowest}")


def write_costs(source: str, machine: MachineCosts, table: np.ndarray) -> None:
    """Write JSON with one line for each tile, so that the file reads as a table."""
    head = {
        "fitted_to": source,
        "machine": {name: round(float(cost), 5) for name, cost in machine._asdict().items()},
        "columns": TileTable._fields,
    }
    head_lines = [f'  "{key}": {json.dumps(value)},' for key, value in head.items()]
    tile_lines = []
    for row in table:
        given, fitted = np.split(row, [len(GIVEN_COLUMNS)])
        numbers = [int(value) for value in given] + [round(float(cost), 4) for cost in fitted]
        tile_lines.append(f"    {json.dumps(numbers)}")
    model.COSTS_FILE.write_text("\n".join(["{", *head_lines, '  "tiles": [', ",\n".join(tile_lines), "  ]", "}", ""]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["measure", "fit"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=120, help="how long to measure, after compiling")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first-row", type=int, default=0, help="of the table, counted from 0")
    arguments = parser.parse_args()
    if arguments.step == "measure":
        measure(arguments.files[0], arguments.seconds, arguments.seed, arguments.first_row)
    else:
        fit(arguments.files, arguments.first_row)
