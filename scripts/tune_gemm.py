"""Measure and fit the cost model that chooses GEMM tiles on Hopper.

    python scripts/tune_gemm.py measure samples.json     on the GPU: time the table's tiles on random shapes
    python scripts/tune_gemm.py fit samples.json ...     anywhere (needs SciPy): rewrite hopper_costs.json

To try a new tile, add a row to hopper_costs.json with any costs, then measure and fit.
"""

import argparse
import functools
import json
import multiprocessing
import random
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ckbook import kernels
from ckbook.bench.shapes import random_shape
from ckbook.bench.timing import device_times
from ckbook.kernels.matmul import hopper
from ckbook.kernels.matmul.hopper import TILES, Machine, Tiles

ROWS = range(len(TILES.block_m))
SHAPE_COLUMNS = 6  # the columns of the table that are given, not fitted


def operands(m: int, n: int, k: int) -> list[torch.Tensor]:
    return [torch.randn(rows, k, device="cuda", dtype=torch.bfloat16) for rows in (m, n)]


def check(row: int, split_k: int) -> None:
    """Compile one candidate into Triton's cache, and refuse to time it if it is wrong."""
    a, b = operands(777, 1024, 2048)
    config, expected = hopper.candidate(TILES, row, split_k), kernels.gemm_reference(a, b)
    if not (kernels.gemm(a, b, config=config) - expected).norm() < 3e-3 * expected.norm():
        raise RuntimeError(f"{config} gives a wrong result")


def contenders(m: int, n: int, k: int, units: int) -> list[tuple[int, int]]:
    """The (row, split) pairs that have a chance on this shape, judged without the fitted costs."""
    allowed = hopper.worth_splitting(m, n, k, np.array(hopper.SPLITS)[:, None], TILES, units)
    pairs = []
    for row in ROWS:
        block_m, block_n = TILES.block_m[row], TILES.block_n[row]
        count = np.ceil(m / block_m) * np.ceil(n / block_n)
        too_small = block_m * block_n < 128 * 128 and count > units * (3 if block_m < m else 16)
        if block_m <= max(64, 1.7 * m) and not too_small:
            splits = [split for split, ok in zip(hopper.SPLITS[1:], allowed[1:, row], strict=True) if ok]
            pairs += [(row, split) for split in (1, *splits[-2:])]
    return pairs


def measure(path: Path, seconds: float, seed: int) -> None:
    with multiprocessing.get_context("spawn").Pool(min(16, multiprocessing.cpu_count())) as pool:
        pool.starmap(check, [(row, split) for row in ROWS for split in (1, 2, 16)], chunksize=1)
    units = torch.cuda.get_device_properties().multi_processor_count
    samples: list[dict[str, Any]] = []
    rng, end = random.Random(seed), time.monotonic() + seconds
    while time.monotonic() < end:
        m, n, k = random_shape(rng)
        a, b = operands(m, n, k)
        configs = [hopper.candidate(TILES, *pair) for pair in contenders(m, n, k, units)]
        calls: dict[Any, Any] = {config: functools.partial(kernels.gemm, a, b, config=config) for config in configs}
        times = device_times(calls | {"cublas": functools.partial(torch.mm, a, b.T)}, rounds=1, burst=5)
        rows = [
            [c.block_m, c.block_n, c.block_k, c.num_warps, c.num_stages, c.swap, c.split_k, statistics.median(times[c])]
            for c in configs
        ]
        samples.append({"shape": [m, n, k], "cublas": statistics.median(times["cublas"]), "times": rows})
    path.write_text(json.dumps({"device": torch.cuda.get_device_name(), "units": units, "samples": samples}))


def fit(paths: list[Path]) -> None:
    from scipy.optimize import least_squares

    runs = [json.loads(path.read_text()) for path in paths]
    samples = [sample for run in runs for sample in run["samples"]]
    shapes = np.array(TILES[:SHAPE_COLUMNS]).T
    row_of = {tuple(shape): row for row, shape in enumerate(shapes)}
    points = [
        (index, row_of[tuple(tile)], *sample["shape"], split, micros, sample["cublas"])
        for index, sample in enumerate(samples)
        for *tile, split, micros in sample["times"]
        if tuple(tile) in row_of
    ]
    index, row, m, n, k, split, measured, cublas = np.array(points).T
    index, row = index.astype(int), row.astype(int)
    best = np.array([measured[index == i].min() for i in range(len(samples))])[index]
    area, edge = TILES.block_m * TILES.block_n, TILES.block_m + TILES.block_n
    step, traffic = (2.5e-7 * area + 1e-3) * TILES.block_k, 2e-5 * edge * TILES.block_k
    guess = np.stack([step, traffic, 1 + area / 2e4, *np.full((2, len(area)), 0.2)], axis=1)
    start = np.concatenate([Machine(4, 0.4, 2, 1.5, 2e-3, 0.1), guess.ravel()])

    def unpack(logs: np.ndarray) -> tuple[Machine, np.ndarray]:
        machine, costs = np.split(start * np.exp(logs), [len(Machine._fields)])
        return Machine(*machine), np.hstack([shapes, costs.reshape(guess.shape)])

    def predict(logs: np.ndarray) -> np.ndarray:
        machine, table = unpack(logs)
        return hopper.modelled_time(m, n, k, split, Tiles(*table[row].T), machine, runs[0]["units"])

    def errors(logs: np.ndarray) -> np.ndarray:
        # Errors matter most where a tile is close to the best. The last term holds rarely seen costs near the guess.
        return np.concatenate([(best / measured) ** 3 * np.log(predict(logs) / measured), 0.02 * logs])

    logs = least_squares(errors, np.zeros_like(start), loss="soft_l1", f_scale=0.1, max_nfev=40).x
    machine, table = unpack(logs)
    write_costs(f"{len(samples)} random shapes, measured on {runs[0]['device']}", machine, table)
    predicted = predict(logs)
    chosen = [np.flatnonzero(index == i)[predicted[index == i].argmin()] for i in range(len(samples))]
    for name, ratio in (("the best candidate", best / measured), ("cuBLAS", cublas / measured)):
        mean, low = np.exp(np.log(ratio[chosen]).mean()), np.percentile(ratio[chosen], [0, 1, 5]).round(3)
        print(f"speed of the chosen tile against {name}: geometric mean {mean:.3f}; least, 1% and 5%: {low}")


def write_costs(source: str, machine: Machine, table: np.ndarray) -> None:
    rows = [[*map(int, row[:SHAPE_COLUMNS]), *(round(float(x), 4) for x in row[SHAPE_COLUMNS:])] for row in table]
    head = {"fitted_to": source, "machine": {name: round(float(x), 5) for name, x in machine._asdict().items()}}
    lines = [f'  "{key}": {json.dumps(value)},' for key, value in (head | {"columns": Tiles._fields}).items()]
    body = ",\n".join(f"    {json.dumps(row)}" for row in rows)
    hopper.COSTS_FILE.write_text("\n".join(["{", *lines, '  "tiles": [', body, "  ]", "}", ""]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["measure", "fit"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=120, help="how long to measure, after compiling")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.step == "measure":
        measure(arguments.files[0], arguments.seconds, arguments.seed)
    else:
        fit(arguments.files)
