"""From the cases of a suite to its record."""

import dataclasses
import datetime
import platform
import statistics
from typing import Any

import torch
import triton
from tqdm import tqdm

import ckbook

from . import timing
from .case import Case, Contender
from .records import FORMAT, VERSION, Record

_DEVICE_METHOD = "device time by events, L2 flushed before each call, host time hidden, contenders taking turns"
_HOST_METHOD = "host time for one call, in bursts of 100 that do not wait for the device"
_GRAPH_METHOD = "device time by events for one replay of a CUDA graph, in bursts of 20 with a warm cache"
_CHECKED_ROWS = 256
# Dense bf16 peaks from the vendors' data sheets, by a part of the device's name.
_PEAK_TFLOPS = {"H100 80GB HBM3": 989.0, "A100": 312.0, "MI300X": 1307.0}


def measure(suite: str, cases: list[Case], progress: bool) -> Record:
    with torch.random.fork_rng([torch.cuda.current_device()]):
        torch.manual_seed(0)
        measured = [_measure_case(case) for case in tqdm(cases, desc=suite, unit="case", disable=not progress)]
        limits = _limits()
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
        "method": _HOST_METHOD if cases[0].on_host else _GRAPH_METHOD if cases[0].in_graph else _DEVICE_METHOD,
        "limits": limits,
        "cases": measured,
    }


def _measure_case(case: Case) -> dict[str, Any]:
    contenders = case.contenders()
    errors = [checked_error(case.name, contender) for contender in contenders]
    calls = {contender.name: contender.call for contender in contenders}
    if case.on_host:
        samples = {name: timing.host_times(call) for name, call in calls.items()}
    else:
        samples = timing.graph_times(calls) if case.in_graph else timing.device_times(calls)
    results: list[dict[str, Any]] = []
    for contender, error in zip(contenders, errors, strict=True):
        times = samples[contender.name]
        low, median, high = (round(value, 2) for value in timing.spread(times))
        results.append(
            {"name": contender.name, "peer": contender.peer, "p20_us": low, "median_us": median, "p80_us": high}
            | {"samples": len(times), "error": float(f"{error:.2g}"), **contender.details}
        )
        if case.memory_bytes:
            results[-1]["peak_memory"] = round(timing.peak_bytes(contender.call) / case.memory_bytes, 2)
    described: dict[str, Any] = {"name": case.name, "shape": list(case.shape), "dtype": case.dtype}
    if case.unit_bytes:
        described["unit_bytes"] = case.unit_bytes
    return described | dataclasses.asdict(case.work) | {"results": results}


def checked_error(case: str, contender: Contender) -> float:
    """The worst relative error of a row, among rows spread from the first to the last. Raises if it is too large."""
    result = contender.call()
    rows = torch.linspace(0, len(result) - 1, min(len(result), _CHECKED_ROWS), device=result.device).round().long()
    expected = contender.expected(rows)
    error = ((result[rows] - expected).norm(dim=1) / expected.norm(dim=1)).max().item()
    if not error <= contender.tolerance:
        raise RuntimeError(f"{contender.name} is wrong on {case}: error {error:.2g}, allowed {contender.tolerance:.2g}")
    result.fill_(0)  # the next contender may be given this memory, and must not find the answer in it
    return error


def _limits() -> dict[str, Any]:
    """The two ceilings of the roofline."""
    source, copy = torch.randn(2, 8192, 8192 * 2, device="cuda", dtype=torch.bfloat16)
    square = source[:, :8192]
    times = timing.device_times({"copy": lambda: copy.copy_(source), "product": lambda: square @ square.T}, rounds=3)
    quoted = [peak for name, peak in _PEAK_TFLOPS.items() if name in torch.cuda.get_device_name()]
    return {
        "tflops": quoted[0] if quoted else round(2 * 8192**3 / statistics.median(times["product"]) / 1e6, 1),
        "tflops_source": "quoted dense bf16 peak" if quoted else "measured bf16 torch.mm",
        "gb_per_s": round(2 * source.nbytes / statistics.median(times["copy"]) / 1e3),
        "gb_per_s_source": "measured copy",
    }
