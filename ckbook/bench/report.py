"""A record as a table of text."""

import statistics
from typing import Any

from ckbook.hardware import Roofline, Work

from .records import Record

Entry = dict[str, Any]
"""A case of a record, or one result of a case."""

_TEXT_COLUMNS = 2  # these are aligned left, and the numbers after them right


def table(record: Record) -> str:
    """Each result's time, spread and rate, and its speed against the first peer and against the roofline."""
    rate_unit = _rate_unit(record)
    lines = [*_heading(record, rate_unit), "", *_aligned(_rows(record, rate_unit))]
    cases_are_one_job = rate_unit != "units" and record["suite"] not in ("tenfold", "mhc_model")
    summary = _summary(record) if cases_are_one_job else []
    if summary:
        lines += ["", *summary]
    return "\n".join(lines)


def _rate_unit(record: Record) -> str:
    if all("unit_bytes" in case for case in record["cases"]):
        return "units"
    return "TFLOP/s" if _has_arithmetic(record) else "GB/s"


def _has_arithmetic(record: Record) -> bool:
    return any(case["flops"] for case in record["cases"])


def _heading(record: Record, rate_unit: str) -> list[str]:
    limits = record["limits"]
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    lines = [
        f"{record['suite']}: measured on {record['device']}, {record['date']} ({versions})",
        f"Method: {record['method']}.",
        *_other_methods(record),
        f"Limit: {limits['tflops']:g} TFLOP/s ({limits['tflops_source']}), "
        f"{limits['gb_per_s']:g} GB/s ({limits['gb_per_s_source']}).",
    ]
    if rate_unit == "units":
        lines.append("A unit is the time to move tokens x C elements at that speed. Peak memory is in sizes of x.")
    if record["suite"] == "tenfold":
        lines.append("Peak memory is in multiples of the bytes that the job must move.")
    if record["suite"] == "mhc_model":
        lines.append("Peak memory is in multiples of 1 GiB, and leaves out the weights.")
    return lines


def _other_methods(record: Record) -> list[str]:
    """A line for each method that some cases have in place of the record's."""
    names: dict[str, list[str]] = {}
    for case in record["cases"]:
        if "method" in case:
            names.setdefault(str(case["method"]), []).append(case["name"])
    return [f"For {'; '.join(cases)}: {method}." for method, cases in names.items()]


def _rows(record: Record, rate_unit: str) -> list[list[str]]:
    """The cells of the table, with its header."""
    gb_per_s = record["limits"]["gb_per_s"]
    roofline = Roofline(record["limits"]["tflops"], gb_per_s)
    has_arithmetic = _has_arithmetic(record)

    rows = [["case", "kernel", "us", "20% to 80%", rate_unit, "x peer", "of limit"]]
    for case in record["cases"]:
        on_device = not str(case.get("method", record["method"])).startswith(("host", "wall"))
        # The roofline's peak is that of 16-bit floats, so it is no limit for arithmetic in other types.
        has_limit = on_device and (not has_arithmetic or case["dtype"] in ("bfloat16", "float16"))
        for position, result in enumerate(case["results"]):
            time = result["median_us"]
            rate = _rate(case, time, rate_unit, gb_per_s)
            memory = f" (peak {result['peak_memory']} x)" if "peak_memory" in result else ""
            row = [
                case["name"] if position == 0 else "",
                result["name"] + memory,
                f"{time:,.1f}",
                f"{result['p20_us']:,.1f} to {result['p80_us']:,.1f}",
                f"{rate:.1f}" if on_device and rate else "",
                f"{_speed_against_peer(case, result):.3f}",
                f"{roofline.microseconds(Work(case['flops'], case['bytes'])) / time:.0%}" if has_limit else "",
            ]
            rows.append(row)
    return rows


def _rate(case: Entry, microseconds: float, rate_unit: str, gb_per_s: float) -> float:
    if rate_unit == "units":
        return microseconds * gb_per_s * 1e3 / case["unit_bytes"]
    if rate_unit == "GB/s":
        return case["bytes"] / microseconds / 1e3
    return case["flops"] / microseconds / 1e6


def _speed_against_peer(case: Entry, result: Entry) -> float:
    """Against the case's first peer, or its first result if it has no peer. Above 1 is faster."""
    peer = next((other for other in case["results"] if other["peer"]), case["results"][0])
    return peer["median_us"] / result["median_us"]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(widths[i]) if i < _TEXT_COLUMNS else cell.rjust(widths[i]) for i, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return lines


def _summary(record: Record) -> list[str]:
    """A line for each of ckbook's contenders that ran in at least three cases."""
    speeds: dict[str, list[float]] = {}
    for case in record["cases"]:
        for result in case["results"]:
            if not result["peer"]:
                speeds.setdefault(result["name"], []).append(_speed_against_peer(case, result))
    return [
        f"{name}: geometric mean {statistics.geometric_mean(values):.3f} x peer, least {min(values):.3f}"
        for name, values in speeds.items()
        if len(values) >= 3
    ]
