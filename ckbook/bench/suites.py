"""The cases of every suite."""

from collections.abc import Callable

from . import chained_suite, gemm_suites, mhc_suites
from .case import Case
from .shapes import Shape

_FAMILIES = {"gemm": gemm_suites.cases, "chained": chained_suite.cases, "mhc": mhc_suites.cases}


def cases(suite: str, device: str = "cuda", shrink: Callable[[Shape], Shape] = lambda shape: shape) -> list[Case]:
    """Tests pass a CPU and a ``shrink``, to check the contenders without timing them."""
    return _FAMILIES[suite.partition("_")[0]](suite, device, shrink)
