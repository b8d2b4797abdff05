"""The cases of a kernel exercise. They are written in NumPy, so defining one loads neither torch nor Triton."""

from typing import Any, NamedTuple

import numpy as np


class Launch(NamedTuple):
    """One case of a kernel."""

    description: str
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    """In the kernel's order. Arrays become fp32 tensors with the same strides; the output starts as given."""
    output: str
    expected: np.ndarray
    shared: str | None = None
    """An input that the programs have to share out: none of them may read all of it."""


def distinct(*shape: int, seed: int = 0) -> np.ndarray:
    """Whole numbers from 1 up in a shuffled order, so that no wrong index finds the right value."""
    return np.random.default_rng(seed).permutation(np.prod(shape)).reshape(shape).astype(np.float32) + 1


def blank(*shape: int) -> np.ndarray:
    return np.full(shape, np.nan, dtype=np.float32)


def padded(array: np.ndarray, extra: int) -> np.ndarray:
    """The same matrix as a view whose rows lie ``extra`` elements further apart."""
    return np.pad(array, ((0, 0), (0, extra)))[:, : array.shape[1]]
