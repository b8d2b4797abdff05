"""The stored form of a benchmark run: one JSON file, with a format version."""

import json
import math
import os
from pathlib import Path
from typing import Any

from .suites import SUITES, check_suite

Record = dict[str, Any]
"""One run of a suite. docs/performance.md lists its keys."""

FORMAT = "ckbook-bench"
VERSION = 1
TRAINING_FORMAT = "ckbook-training"
MAX_BYTES = 16 << 20
SHIPPED = Path(__file__).with_name("recorded")
GPU_FOLDERS = {"H100": SHIPPED, "H200": SHIPPED / "h200"}

# What version 1 holds. `float` stands for a positive number, `int` for a count that may be 0, and a list for any
# number of its one entry.
_SCHEMA = {
    "suite": str,
    "date": str,
    "device": str,
    "versions": dict,
    "method": str,
    "limits": {"tflops": float, "tflops_source": str, "gb_per_s": float, "gb_per_s_source": str},
    "cases": [
        {
            "name": str,
            "shape": [float],
            "dtype": str,
            "flops": int,
            "bytes": float,
            "results": [{"name": str, "peer": bool, "p20_us": float, "median_us": float, "p80_us": float}],
        }
    ],
}


def shipped(suite: str, gpu: str = "H100") -> Record:
    """The record of ``suite`` that ships with ckbook. It was measured on ``gpu``, not on this machine.

    Every suite has a record for "H100", and some have one for "H200". Raises `ValueError` if there is none.
    """
    check_suite(suite)
    with_a_record = suites_recorded_on(gpu)
    if suite not in with_a_record:
        raise ValueError(f"{suite} has no shipped record for the {gpu}; these suites do: {', '.join(with_a_record)}")
    return load(GPU_FOLDERS[gpu] / f"{suite}.json") | {"shipped": True}


def all_shipped(suite: str) -> list[Record]:
    """The shipped records of ``suite``, one for each GPU. A plot that is given them lets the reader choose."""
    check_suite(suite)
    return [shipped(suite, gpu) for gpu in GPU_FOLDERS if suite in suites_recorded_on(gpu)]


def suites_recorded_on(gpu: str) -> list[str]:
    if not isinstance(gpu, str) or gpu not in GPU_FOLDERS:
        raise ValueError(f"no records ship for the GPU {gpu!r}; choose {' or '.join(GPU_FOLDERS)}")
    return [suite for suite in SUITES if (GPU_FOLDERS[gpu] / f"{suite}.json").exists()]


def shipped_training() -> Record:
    """The training runs of the last mHC lesson, as ``scripts/record_training.py`` recorded them on an H100."""
    return json.loads((SHIPPED / "training" / "mhc.json").read_bytes()) | {"shipped": True}


def load(path: str | os.PathLike[str]) -> Record:
    """Read the record in the file at ``path``. Raises `ValueError` if it is damaged, or of a newer version."""
    path = Path(path)
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a record")
    try:
        record = json.loads(path.read_bytes())
        _check(record)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a benchmark record that this ckbook can read: {error}") from None
    return record


def save(record: Record, folder: str | os.PathLike[str]) -> Path:
    """Write ``record`` into ``folder`` under a name that is not taken, and return its path."""
    _check(record)
    check_suite(record["suite"])
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{record['suite']}.json")
    number = 1
    while path.exists():
        number += 1
        path = path.with_name(f"{record['suite']}-{number}.json")
    text = _as_text(record)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path


def _as_text(record: Record) -> str:
    """JSON with one line for each key and each case, so that two records give a readable diff."""
    head = [f' "{key}": {json.dumps(value)},' for key, value in record.items() if key != "cases"]
    cases = ",\n".join(f"  {json.dumps(case)}" for case in record["cases"])
    return "\n".join(["{", *head, ' "cases": [', cases, " ]", "}", ""])


def _check(record: Any) -> None:
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f'"format" is not "{FORMAT}"')
    if record.get("version") != VERSION:
        raise ValueError(f"its version is {record.get('version')!r}, and the newest known is {VERSION}; upgrade ckbook")
    _check_part(record, _SCHEMA, "record")


def _check_part(value: Any, schema: Any, name: str) -> None:
    """Compare ``value`` with a part of `_SCHEMA`. ``name`` is its path in the record, for the message."""
    if schema is float:
        if not (isinstance(value, int | float) and 0 < value < math.inf):
            raise ValueError(f"{name} must be a positive number")
        return
    if schema is int:
        if not (isinstance(value, int | float) and 0 <= value < math.inf):
            raise ValueError(f"{name} must be a positive number or 0")
        return

    expected_type = schema if isinstance(schema, type) else type(schema)
    if type(value) is not expected_type:
        raise ValueError(f"{name} is missing, or is not a {expected_type.__name__}")
    if isinstance(schema, dict) and isinstance(value, dict):
        for key, part in schema.items():
            _check_part(value.get(key), part, f"{name}.{key}")
    elif isinstance(schema, list) and isinstance(value, list):
        if not value:
            raise ValueError(f"{name} is empty")
        for i, item in enumerate(value):
            _check_part(item, schema[0], f"{name}[{i}]")
