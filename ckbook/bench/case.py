"""One comparison of a suite."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from ckbook.hardware import Work


@dataclass(frozen=True)
class Contender:
    name: str
    call: Callable[[], torch.Tensor]
    expected: Callable[[torch.Tensor], torch.Tensor]
    """Given the numbers of some rows, the right result for them in fp64."""
    tolerance: float
    """For the norm of the error over the norm of the right result."""
    peer: bool = False
    """Whether this is somebody else's kernel. The first peer of a case is the one that the others are compared with."""
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    dtype: str
    work: Work
    contenders: Callable[[], list[Contender]]
    """Allocates the inputs, so that only one case holds memory at a time."""
    on_host: bool = False
    """Time the host, not the device."""
    in_graph: bool = False
    """Time replays of a CUDA graph, with a warm cache."""
    unit_bytes: int | None = None
    """For work that is bound by memory: the size of the tensor in whose copy time it is best counted."""
    memory_bytes: int | None = None
    """If set, each contender's peak extra memory is recorded, in multiples of this."""
