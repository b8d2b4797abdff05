"""From the cases of a suite to its record."""

import datetime
import platform
import statistics
from typing import Any

import torch
import triton
from tqdm import tqdm

import ckbook
from ckbook.base.chips import peak_tflops

from . import timing
from .case import Case, Contender
from .records import FORMAT, VERSION, Record

# What a record says about its timing, by `Case.timing`.
_METHODS = {
    "device": "device time by events, L2 flushed before each call, host time hidden, contenders taking turns",
    "host": "host time for one call, in bursts of 50 that do not wait for the device, contenders taking turns",
    "graph": "device time by events for one replay of a CUDA graph, in bursts of 20 with a warm cache",
    "wall": "wall time for one call, until the device has finished, contenders taking turns",
}
_CHECKED_ROWS = 256
_ROOFLINE_SIZE = 8192  # the side of the GEMM, and of the copy, that measure the roofline


def measure(suite: str, cases: list[Case], progress: bool) -> Record:
    with torch.random.fork_rng([torch.cuda.current_device()]):
        torch.manual_seed(0)
        measured = [_measure_case(case) for case in tqdm(cases, desc=suite, unit="case", disable=not progress)]
        limits = _roofline()
    for case, entry in zip(cases, measured, strict=True):
        if case.timing != cases[0].timing:
            entry["method"] = _METHODS[case.timing]
    return {
        "format": FORMAT,
        "version": VERSION,
        "suite": suite,
        "date": datetime.date.today().isoformat(),
        "device": torch.cuda.get_device_name(),
        "versions": {
            "ckbook": ckbook.__version__,
            "torch": str(torch.__version__),
            "triton": triton.__version__,
            "rocm" if torch.version.hip else "cuda": torch.version.hip or torch.version.cuda,
            "python": platform.python_version(),
        },
        "method": _METHODS[cases[0].timing],
        "limits": limits,
        "cases": measured,
    }


def _measure_case(case: Case) -> dict[str, Any]:
    contenders = case.contenders(case.shape, "cuda")
    errors = [checked_error(case.name, contender) for contender in contenders]

    calls = {contender.name: contender.call for contender in contenders}
    if case.timing == "host":
        samples = timing.host_times_in_turns(calls)
    elif case.timing == "graph":
        samples = timing.graph_times(calls)
    elif case.timing == "wall":
        samples = timing.wall_times(calls)
    else:
        samples = timing.device_times(calls)

    results = []
    for contender, error in zip(contenders, errors, strict=True):
        times = samples[contender.name]
        p20, median, p80 = timing.spread(times)
        result = {
            "name": contender.name,
            "peer": contender.peer,
            "p20_us": round(p20, 2),
            "median_us": round(median, 2),
            "p80_us": round(p80, 2),
            "samples": len(times),
            "error": float(f"{error:.2g}"),
            **contender.details,
        }
        if case.memory_bytes:
            result["peak_memory"] = round(timing.peak_bytes(contender.call) / case.memory_bytes, 2)
        results.append(result)

    entry: dict[str, Any] = {"name": case.name, "shape": list(case.shape), "dtype": case.dtype}
    if case.unit_bytes:
        entry["unit_bytes"] = case.unit_bytes
    return entry | {"flops": case.work.flops, "bytes": case.work.bytes, "results": results}


def checked_error(case: str, contender: Contender) -> float:
    """The worst relative error of a row, among rows spread from the first to the last. Raises if it is too large."""
    result = contender.call()
    count = min(len(result), _CHECKED_ROWS)
    rows = torch.linspace(0, len(result) - 1, count, device=result.device).round().long()
    expected = contender.expected(rows)
    row_errors = (result[rows] - expected).norm(dim=1) / expected.norm(dim=1)
    error = row_errors.max().item()
    if not error <= contender.tolerance:  # so written that NaN fails too
        raise RuntimeError(f"{contender.name} is wrong on {case}: error {error:.2g}, allowed {contender.tolerance:.2g}")
    result.fill_(0)  # the next contender may be given this memory, and must not find the answer in it
    return error


def _roofline() -> dict[str, Any]:
    """The two ceilings: the speed of a large copy, and the quoted bf16 peak or else the speed of a large GEMM."""
    size = _ROOFLINE_SIZE
    source, copy = torch.randn(2, size, 2 * size, device="cuda", dtype=torch.bfloat16)
    square = source[:, :size]
    times = timing.device_times({"copy": lambda: copy.copy_(source), "gemm": lambda: square @ square.T}, rounds=3)

    tflops = peak_tflops(torch.cuda.get_device_name())
    tflops_source = "quoted dense bf16 peak"
    if tflops is None:
        tflops = round(2 * size**3 / statistics.median(times["gemm"]) / 1e6, 1)
        tflops_source = "measured bf16 torch.mm"
    return {
        "tflops": tflops,
        "tflops_source": tflops_source,
        "gb_per_s": round(2 * source.nbytes / statistics.median(times["copy"]) / 1e3),
        "gb_per_s_source": "measured copy",
    }
