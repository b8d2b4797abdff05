"""Benchmarks: measuring on your GPU, and the records that ship with the package.

A record is a plain dict, described in docs/performance.md. Reading one needs no GPU, torch or Triton.

`suites` says what is compared, as a list of `case`s for each suite. `measuring` checks every contender, times it with
`timing`, and returns a record. `records` stores that, and `report` prints it. `training` and `small_model` are the
experiment of the last mHC lesson, and `bank_timing` times single LDS instructions. `own_kernels` checks
and times a reader's kernel, and `slow_kernels` are examples for the profiling lesson.
"""

from .records import Record, all_shipped, load, save, shipped, shipped_training
from .report import table
from .running import Timing, check_and_time, run, train
from .suites import SUITES

__all__ = [
    "SUITES",
    "Record",
    "Timing",
    "all_shipped",
    "check_and_time",
    "load",
    "run",
    "save",
    "shipped",
    "shipped_training",
    "table",
    "train",
]
