"""One comparison of a suite: a job, and the kernels that contend on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from ckbook.hardware import Work

from .shapes import Shape

TOLERANCES = {"bfloat16": 5e-3, "float16": 7e-4, "tf32": 2e-3, "float32": 1e-5, "int8": 0.0}
"""The relative error that is allowed in a row of results, if they are rounded to the type once."""


@dataclass(frozen=True)
class Contender:
    name: str
    call: Callable[[], torch.Tensor]
    """Does the job, and returns the result as a matrix."""
    expected: Callable[[torch.Tensor], torch.Tensor]
    """Given the numbers of some rows, the right result for them in fp64."""
    tolerance: float
    """For the norm of a row's error over the norm of the right row."""
    peer: bool = False
    """Whether this is somebody else's kernel. The first peer of a case is the one that the others are compared with."""
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the contender's entry in the record."""


@dataclass(frozen=True)
class Case:
    name: str
    shape: Shape
    dtype: str
    work: Work
    contenders: Callable[[Shape, str], list[Contender]]
    """Given a shape and a device, allocates the inputs. So only one case holds memory at a time, and a test can check
    the contenders on a CPU with a small shape."""
    timing: Literal["device", "host", "graph", "wall"] = "device"
    """What is timed: the device, the host, replays of a CUDA graph with a warm cache, or host and device together."""
    unit_bytes: int | None = None
    """For work that is bound by memory: the size of the tensor in whose copy time it is best counted."""
    memory_bytes: int | None = None
    """If set, each contender's peak extra memory is recorded, in multiples of this."""


def dtype_name(dtype: torch.dtype) -> str:
    """Such as "bfloat16"."""
    return str(dtype).removeprefix("torch.")


def shape_name(shape: Shape) -> str:
    """Such as "128 x 64"."""
    return " x ".join(map(str, shape))


def dims_name(dims: tuple[int, ...]) -> str:
    """Such as "0213", for a permutation or for the dimensions that are reduced."""
    return "".join(map(str, dims))
