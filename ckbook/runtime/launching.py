"""The one launch path: compiled for GPU tensors, interpreted for CPU tensors."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import torch
import triton
from triton.runtime.errors import OutOfResources

from ckbook.base import drivers

from . import torch_internals
from .arguments import Grid, check_kernel, device_of, resolve_grid, unwrap_kernel
from .devices import compiling, explaining_an_old_gpu, processor
from .direct_launch import DirectLaunch, direct_launch, has_launch_hooks
from .lock import TRITON_LOCK

# Triton's default in every supported version. From 3.9 on it warns unless this is said.
_DEFAULT_OPTIONS = {} if "TRITON_DEFAULT_FP_FUSION" in os.environ else {"enable_fp_fusion": True}


class _Thread(threading.local):
    has_context = False
    note_launch: Callable[[DirectLaunch | None, tuple[Any, ...]], None] | None = None


_thread = _Thread()


def launch(kernel: Any, grid: Grid, /, *args: Any, **kwargs: Any) -> None:
    """Do what ``kernel[grid](*args, **kwargs)`` does, wherever the tensors are.

    GPU tensors run compiled, on their own device and its current stream. CPU tensors run the same kernel in Triton's
    interpreter, one program after another. As on a GPU, nothing checks that the kernel stays inside its tensors;
    `trace` does. A tensor that has no memory of its own, such as a fake one or a DTensor, is refused.
    """
    _launch(kernel, grid, args, kwargs)


def _launch(kernel: Any, grid: Grid, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Launch, and return Triton's compiled kernel if a GPU ran it."""
    check_kernel(kernel)
    kwargs = _DEFAULT_OPTIONS | kwargs
    if (redirection := compiling.get()) is not None:
        redirection.receive(kernel, grid, args, kwargs)
        return None
    device = device_of((*args, *kwargs.values()))
    if device.type == "cpu":
        from .interpreter.running import interpret  # loaded on use, so that a GPU does not depend on it

        interpret(kernel, grid, args, kwargs)
        return None
    return _launch_on_gpu(kernel, grid, args, kwargs, device)


def _launch_on_gpu(kernel: Any, grid: Grid, args: tuple[Any, ...], kwargs: dict[str, Any], device: torch.device) -> Any:
    with TRITON_LOCK, torch.cuda.device(device), explaining_an_old_gpu(processor(device).arch):
        # Triton needs a CUDA context to encode a tensor descriptor, and a new thread has none until this call.
        torch.cuda.set_device(device)
        _thread.has_context = True
        try:
            return kernel[lambda arguments: resolve_grid(grid, arguments)](*args, **kwargs)
        except OutOfResources as error:
            raise ValueError(
                f"the kernel needs more {error.name} than this GPU has ({error.required:,}, and the limit is "
                f"{error.limit:,}); use smaller blocks or fewer stages"
            ) from error
        except RuntimeError as error:
            if "device kernel image is invalid" not in str(error):
                raise
            raise RuntimeError(
                f"NVIDIA's driver cannot load what Triton {triton.__version__} compiled, most likely because the "
                f"driver is too old: CUDA 13 needs version {drivers.OLDEST_DRIVER[13]}. Update the driver, or run "
                f"pip install '{drivers.TORCH_FOR_CUDA_12}' 'triton==3.6.*', "
                f"which need only {drivers.OLDEST_DRIVER[12]}"
            ) from error


def is_cooperative_refusal(error: RuntimeError) -> bool:
    """Whether CUDA refused a cooperative launch, because it cannot run all the programs at once. Nothing has run."""
    return "too many blocks in cooperative launch" in str(error) or "operation not supported" in str(error)


class _Compiled(NamedTuple):
    """The two ways to launch a compiled kernel. Each takes the leading arguments."""

    device: int
    by_triton: Callable[[tuple[Any, ...]], None]
    direct: DirectLaunch | None


class RepeatedLaunch:
    """A launch that is made again and again with other tensors, at a fraction of the host's cost.

    Each call passes the kernel's leading arguments; the rest are fixed here. After the first call on a GPU, Triton's
    search for the right specialisation is skipped. So the tensors of every call must have the same device, types and
    16-byte alignment, and the owner keeps one `RepeatedLaunch` for each such combination. Descriptors may differ only
    in their tensor, shape and strides.
    """

    def __init__(self, kernel: Any, programs: int, /, **fixed: Any) -> None:
        self._kernel, self._grid, self._fixed = kernel, (programs, 1, 1), fixed
        self._compiled: _Compiled | None = None

    def __call__(self, *leading: Any) -> None:
        if _thread.note_launch is not None:
            _thread.note_launch(None if self._compiled is None else self._compiled.direct, leading)
            return
        if self._compiled is None or not _thread.has_context or compiling.get() is not None:
            self._first_call(leading)
            return
        device, by_triton, direct = self._compiled
        run = by_triton if direct is None or has_launch_hooks() else direct
        if torch_internals.current_device() == device:
            run(leading)
        else:
            with torch.cuda.device(device):
                run(leading)

    def _first_call(self, leading: tuple[Any, ...]) -> None:
        compiled = _launch(self._kernel, self._grid, leading, self._fixed)
        # Autotuning, heuristics and hooks have a say in every call, so a kernel that has them takes no short cut.
        if compiled is not None and isinstance(self._kernel, triton.JITFunction) and not self._kernel.pre_run_hooks:
            _, arguments, _ = unwrap_kernel(self._kernel, leading, self._fixed)
            rest = tuple(arguments.values())[len(leading) :]
            device = device_of(leading).index
            runner = compiled[self._grid]
            direct = direct_launch(compiled, self._grid, device, rest)
            self._compiled = _Compiled(device, lambda leading: runner(*leading, *rest), direct)


@contextlib.contextmanager
def noting_launches(note: Callable[[DirectLaunch | None, tuple[Any, ...]], None]) -> Iterator[None]:
    """Within the block a `RepeatedLaunch` does not run, and hands ``note`` its direct launch and its arguments."""
    _thread.note_launch = note
    try:
        yield
    finally:
        _thread.note_launch = None


def can_launch_directly(device: int) -> bool:
    """Whether this thread may call a `DirectLaunch` of that device, as things stand."""
    is_current = _thread.has_context and torch_internals.current_device() == device
    return is_current and compiling.get() is None and not has_launch_hooks()


def launch_cached(kernel: Any, programs: int, /, *tensors: torch.Tensor | None, **fixed: Hashable) -> None:
    """`launch` through a `RepeatedLaunch` that is kept for the next such call. With no programs it does nothing."""
    if programs:
        kinds = tuple([x if x is None else (x.dtype, x.device, x.data_ptr() % 16 == 0) for x in tensors])
        _repeated(kernel, programs, kinds, tuple(fixed.items()))(*tensors)


@functools.lru_cache(maxsize=4096)
def _repeated(kernel: Any, programs: int, _kinds: Hashable, fixed: tuple[tuple[str, Any], ...]) -> RepeatedLaunch:
    return RepeatedLaunch(kernel, programs, **dict(fixed))
