"""What a launch was given: the kernel under its decorators, its arguments by name, its grid and its device."""

import copy
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
from triton.runtime import Autotuner, Config, Heuristics, JITFunction, KernelInterface

from .memory import check_memory

Grid = int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]

# Keywords of a launch that go to the compiler, not to the kernel.
_COMPILER_OPTIONS = {
    "debug",
    "enable_fp_fusion",
    "enable_reflect_ftz",
    "extern_libs",
    "ir_override",
    "kpack",
    "launch_cooperative_grid",
    "launch_pdl",
    "matrix_instr_nonkdim",
    "maxnreg",
    "num_ctas",
    "num_stages",
    "num_warps",
    "ptx_options",
    "sanitize_overflow",
    "schedule_hint",
    "waves_per_eu",
}


class Call(NamedTuple):
    """A launch once its decorators have had their say."""

    kernel: JITFunction
    arguments: dict[str, Any]
    """By name, with the defaults filled in."""
    options: dict[str, Any]
    """For the compiler."""


def check_kernel(kernel: Any) -> None:
    if not isinstance(kernel, KernelInterface):
        raise TypeError(f"the kernel must be a function decorated with @triton.jit, not {type(kernel).__name__}")


def unwrap_kernel(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    """The call to compile for a launch that is not run.

    `triton.heuristics` are evaluated. Of a `triton.autotune`, the first configuration that pruning leaves is taken,
    since only a GPU can time them. Its ``pre_hook`` is called, because that may set a descriptor's block shape.
    """
    kwargs = dict(kwargs)
    while isinstance(kernel, Autotuner | Heuristics):
        positional = dict(zip(kernel.arg_names, args, strict=False))
        if isinstance(kernel, Autotuner):
            config = _first_config(kernel, positional, kwargs)
            kwargs |= config.all_kwargs()
            if config.pre_hook:
                config.pre_hook(positional | kwargs)
        else:
            for name, rule in kernel.values.items():
                kwargs[name] = rule(positional | kwargs)
        kernel = kernel.fn
    return bind(kernel, args, kwargs)


def _first_config(tuner: Autotuner, positional: dict[str, Any], kwargs: dict[str, Any]) -> Config:
    if len(tuner.configs) == 1:
        return tuner.configs[0]
    pruner = copy.copy(tuner)
    pruner.nargs = positional
    return pruner.prune_configs(kwargs)[0]


def bind(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    """The call of a kernel that has no decorator but `triton.jit`."""
    if not isinstance(kernel, JITFunction):  # what `triton.jit` gives when TRITON_INTERPRET is set
        kernel = JITFunction(kernel.fn, **kernel.kwargs)
    signature, kwargs = kernel.signature, dict(kwargs)
    options = {name: kwargs.pop(name) for name in _COMPILER_OPTIONS & kwargs.keys() - signature.parameters.keys()}
    if options.get("debug", kernel.debug) or triton.knobs.runtime.debug:
        options["debug"] = True
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{kernel.fn.__name__}({', '.join(signature.parameters)}): {error}") from None
    bound.apply_defaults()
    return Call(kernel, dict(bound.arguments), options)


def resolve_grid(grid: Grid, arguments: dict[str, Any]) -> tuple[int, int, int]:
    """The grid as three sizes."""
    given: Any = grid(arguments) if callable(grid) else grid
    try:
        sizes = [operator.index(size) for size in (given if isinstance(given, Iterable) else [given])]
    except TypeError:
        raise TypeError(f"a grid is one to three whole numbers, such as (4,) or (4, 2), not {given!r}") from None
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        raise ValueError(f"a grid is one to three sizes, none of them negative, not {given!r}")
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def device_of(values: Iterable[Any]) -> torch.device:
    """The one device of all the tensors among ``values``, or the CPU. Each must have memory that a kernel can use."""
    tensors = list(_tensors(values))
    devices = {tensor.device for tensor in tensors} or {torch.device("cpu")}
    if len(devices) > 1:
        raise ValueError(f"a kernel's tensors must share one device, but they are on {sorted(map(str, devices))}")
    (device,) = devices
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"kernels run on CPU, CUDA and ROCm tensors, not on {device.type!r} ones")
    for tensor in tensors:
        check_memory(tensor, "an argument of the kernel")
    return device


def _tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, tuple):
            yield from _tensors(value)
        elif isinstance(value, np.ndarray):
            raise TypeError("a kernel takes torch tensors, not NumPy arrays; wrap the array in torch.from_numpy")
        elif isinstance(getattr(value, "base", None), torch.Tensor):  # a descriptor, also Gluon's, or a TensorWrapper
            yield value.base
