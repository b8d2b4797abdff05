"""What a launcher needs to know about the place where its kernel will run."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
import triton
from triton.runtime.errors import PTXASError

from ckbook.base import drivers
from ckbook.base.chips import Architecture, wave_size_of

from .arguments import Grid


class Redirection(NamedTuple):
    """Inside `compile_only` or `profiling`, launches do not run. They are handed to ``receive``."""

    arch: Architecture
    receive: Callable[[Any, Grid, tuple[Any, ...], dict[str, Any]], None]
    """Takes the kernel, the grid, the arguments and the keyword arguments."""


compiling: ContextVar[Redirection | None] = ContextVar("compiling", default=None)
TRITON_VERSION = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))


class Processor(NamedTuple):
    arch: str
    """Such as ``"sm90"`` or ``"gfx942"``; ``"cpu"`` for the interpreter."""
    compute_units: int
    lds_bytes: int
    l2_bytes: int = 0
    """Only for NVIDIA's GPUs, since no rule for another needs it."""

    @property
    def sm(self) -> int:
        """NVIDIA's compute capability, such as 90; 0 for anything else."""
        return int(self.arch[2:]) if self.is_nvidia else 0

    @property
    def is_interpreter(self) -> bool:
        return self.arch == "cpu"

    @property
    def is_nvidia(self) -> bool:
        return self.arch.startswith("sm")

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def is_hopper(self) -> bool:
        """Whether it is an H100 or H200, for which the kernels were tuned."""
        return self.sm == 90

    @property
    def wave_size(self) -> int:
        return wave_size_of(self.arch)

    @property
    def has_hardware_tanh(self) -> bool:
        return self.sm >= 75

    @property
    def has_async_copy(self) -> bool:
        """Whether loads can go to shared memory in the background (cp.async), which deep pipelines need."""
        return self.sm >= 80

    @property
    def has_dependent_launch(self) -> bool:
        """Whether a kernel can start while the one before it ends (programmatic dependent launch)."""
        return self.sm >= 90

    @property
    def has_tf32(self) -> bool:
        return self.sm >= 80 or self.arch == "gfx942" or self.is_interpreter


# More than one compute unit, so that a persistent kernel deals out its tiles as it does on a GPU.
_INTERPRETER = Processor("cpu", 4, 1 << 30)
_RADEONS = ("gfx10", "gfx11", "gfx120")


def processor(device: torch.device) -> Processor:
    """The processor behind ``device`` or, inside `compile_only`, the one being compiled for."""
    if (redirection := compiling.get()) is not None:
        return processor_of(redirection.arch)
    return _INTERPRETER if device.type == "cpu" else _gpu(device)


def processor_of(arch: Architecture) -> Processor:
    l2_bytes = arch.l2_bytes if arch.name.startswith("sm") else 0
    return Processor(arch.name, arch.compute_units, arch.lds_bytes, l2_bytes)


@functools.cache
def _gpu(device: torch.device) -> Processor:
    if device.type != "cuda":
        raise ValueError(f"kernels run on CPU, CUDA and ROCm tensors, not on {device.type!r} ones")
    gpu: Any = torch.cuda.get_device_properties(device)
    if not torch.version.hip:
        arch = f"sm{gpu.major}{gpu.minor}"
        return Processor(arch, gpu.multi_processor_count, gpu.shared_memory_per_block_optin, gpu.L2_cache_size)
    arch, compute_units = gpu.gcnArchName.split(":")[0], gpu.multi_processor_count
    if arch.startswith(_RADEONS):
        compute_units *= 2  # HIP counts their workgroup processors, and each is a pair of compute units
    return Processor(arch, compute_units, getattr(gpu, "shared_memory_per_block", 64 << 10))


@contextlib.contextmanager
def explaining_an_old_gpu(arch: str) -> Iterator[None]:
    """Let a GPU that is too old try, since most kernels work there. Where Triton's back end fails, say why."""
    if arch.startswith("gfx10") and TRITON_VERSION >= (3, 9):  # it would print pages of IR first
        raise drivers.unsupported_gpu(arch, "with Triton 3.9 or later, a kernel")
    try:
        yield
    except (RuntimeError, PTXASError) as error:
        in_back_end = isinstance(error, PTXASError) or "PassManager::run failed" in str(error)
        if in_back_end and not drivers.is_supported(arch):
            raise drivers.unsupported_gpu(arch, "this kernel") from error
        raise
