"""The entries that run something. They load torch and Triton only when called."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ckbook.base.integers import in_range
from ckbook.base.requirements import require_kernels, why_no_kernels

from . import suites
from .records import Record


def run(suite: str, *, progress: bool = True) -> Record:
    """Check every result of ``suite``, time it beside its peers, and return the record.

    Raises `RuntimeError` if there is no GPU, if the suite needs a package that is missing, or if a result is wrong: a
    wrong kernel gets no time.
    """
    suites.check_suite(suite)
    reason = why_no_kernels() or suites.missing_package(suite)
    if reason:
        raise RuntimeError(reason)
    import torch

    if not torch.cuda.is_available():
        raise RuntimeError(
            "benchmarks need a CUDA or ROCm GPU, and torch sees none. The interpreter's time says nothing about a "
            "kernel, so it is not measured. `ckbook bench --show` prints the shipped records"
        )
    from . import measuring  # it loads Triton

    return measuring.measure(suite, suites.cases(suite), progress)


@dataclass(frozen=True, repr=False)
class Timing:
    """What `check_and_time` found. A time is the 20th, 50th and 80th percentile, in microseconds; None on a CPU."""

    error: float
    """The largest of any element, relative to the sum of its size and the mean size in its tensor."""
    device: str | None = None
    yours: tuple[float, float, float] | None = None
    reference: tuple[float, float, float] | None = None

    def __repr__(self) -> str:
        verdict = f"Right: the largest relative error is {self.error:.1g}."
        if self.yours is None or self.reference is None:
            return f"{verdict} Not timed: the tensors are on a CPU, and the interpreter's time says nothing."
        lines = [f"{verdict} Measured on {self.device}, with L2 flushed before each call:"]
        for name, (low, median, high) in (("yours", self.yours), ("reference", self.reference)):
            lines.append(f"{name:>11}: {median:9,.1f} µs (20th to 80th percentile: {low:,.1f} to {high:,.1f})")
        return "\n".join([*lines, f"Yours is {self.reference[1] / self.yours[1]:.2f} times as fast."])


def check_and_time(
    function: Callable[..., object], reference: Callable[..., object], /, *args: object, tolerance: float | None = None
) -> Timing:
    """Check ``function(*args)`` against ``reference(*args)`` and, if the tensors are on a GPU, time both.

    ``function`` launches your kernel. Both return a tensor or a tuple of them, and leave ``args`` as they are.
    ``tolerance`` bounds `Timing.error`; by default it follows the result's type. A wrong result raises `RuntimeError`.
    """
    if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise ValueError(f"tolerance must be a number that is not negative, or None, not {tolerance!r}")
    require_kernels()
    from . import own_kernels

    return own_kernels.check_and_time(function, reference, args, tolerance)


def train(
    kind: str,
    *,
    steps: int = 60,
    rate: float = 0.01,
    depth: int = 8,
    dim: int = 32,
    batch: int = 8,
    context: int = 32,
    seed: int = 0,
    device: str = "cpu",
) -> dict[str, Any]:
    """Train a small transformer with AdamW. Returns the held-out ``loss`` and the ``gain`` after the steps in ``at``.

    ``kind`` is "plain", "HC" (unconstrained) or "mHC". ``depth`` counts sublayers. The rate rises for a tenth of the
    steps and then falls to a tenth. A GPU runs ckbook's kernels, and a CPU their PyTorch reference.
    """
    if isinstance(rate, bool) or not isinstance(rate, int | float) or not 0 <= rate < math.inf:
        raise ValueError(f"rate must be a finite number that is not negative, not {rate!r}")
    steps = in_range(steps, "steps", 1, 100_000)
    depth = in_range(depth, "depth", 1, 256)
    dim = in_range(dim, "dim", 1, 4096)
    batch = in_range(batch, "batch", 1, 1024)
    context = in_range(context, "context", 1, 4096)
    require_kernels()
    seed = in_range(seed, "seed", 0, 2**63 - 1)
    from . import training

    return training.train(kind, steps, rate, depth, dim, batch, context, seed, device)
