"""Benchmarks: measuring on your GPU, and the records that ship with the package.

A record is a plain dict, described in docs/performance.md. Reading one needs no GPU, torch or Triton.
"""

from .records import SUITES, Record, load, save, shipped, shipped_training
from .report import table
from .running import run, train

__all__ = ["SUITES", "Record", "load", "run", "save", "shipped", "shipped_training", "table", "train"]
