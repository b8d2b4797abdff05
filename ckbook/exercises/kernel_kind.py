"""Exercises whose answer is a Triton kernel. Their cases are written in NumPy, so defining one loads nothing."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .exercise import Exercise
from .isolation import isolated
from .report import Report


class Launch(NamedTuple):
    """One case of a kernel."""

    description: str
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    """In the kernel's order. Arrays become fp32 tensors with the same strides; the output starts as given."""
    output: str
    expected: np.ndarray


def distinct(*shape: int, seed: int = 0) -> np.ndarray:
    """Whole numbers from 1 up in a shuffled order, so that no wrong index finds the right value."""
    return np.random.default_rng(seed).permutation(np.prod(shape)).reshape(shape).astype(np.float32) + 1


def blank(*shape: int) -> np.ndarray:
    return np.full(shape, np.nan, dtype=np.float32)


def padded(array: np.ndarray, extra: int) -> np.ndarray:
    """The same matrix as a view whose rows lie ``extra`` elements further apart."""
    return np.pad(array, ((0, 0), (0, extra)))[:, : array.shape[1]]


@dataclass(kw_only=True, eq=False, repr=False)
class KernelExercise(Exercise):
    IMPORTS: ClassVar[str] = "import triton, triton.language as tl"

    cases: Sequence[Callable[[], Launch]]

    def prepare(self) -> None:
        with contextlib.suppress(ImportError):  # the statement and hints work without Triton
            _judging().warm_up()

    def isolate(self, job: Callable[[], Report]) -> Report:
        try:
            judging = _judging()
        except ImportError as error:
            return Report("error", f"Checking a kernel needs torch and Triton, which runs on Linux only ({error}).")
        with judging.TRITON_LOCK:  # the child must not inherit it from another thread
            return isolated(job)

    def judge(self, answer: Any) -> Report:
        return _judging().judge(answer, [case() for case in self.cases])

    def symptom_of(self, answer: Any, like: Report) -> Any:
        (launch,) = (launch for case in self.cases if (launch := case()).description == like.case)
        return _judging().run_case(answer, launch).symptom


def _judging() -> Any:
    from . import kernel_judging

    return kernel_judging
