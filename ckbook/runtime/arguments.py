"""What a launch was given: the kernel under its decorators, its arguments by name, its grid and its device."""

import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from triton.runtime import Autotuner, Heuristics, KernelInterface
from triton.tools.tensor_descriptor import TensorDescriptor

Grid = int | Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]

# Keywords of a launch that go to the compiler, not to the kernel.
_COMPILER_OPTIONS = {
    "num_warps", "num_stages", "num_ctas", "maxnreg", "debug", "enable_fp_fusion", "launch_cooperative_grid",
    "launch_pdl", "waves_per_eu", "matrix_instr_nonkdim", "kpack", "schedule_hint", "ir_override",
}  # fmt: skip


def check_kernel(kernel: Any) -> None:
    if not isinstance(kernel, KernelInterface):
        raise TypeError(f"the kernel must be a function decorated with @triton.jit, not {type(kernel).__name__}")


def unwrap_kernel(
    kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The bare kernel, its arguments by name, and the compiler's options.

    `triton.heuristics` are evaluated. Of a `triton.autotune`, the first configuration is taken: only a GPU can time.
    """
    kwargs = dict(kwargs)
    while isinstance(kernel, Autotuner | Heuristics):
        if isinstance(kernel, Autotuner):
            kwargs |= kernel.configs[0].all_kwargs()
        else:
            for name, rule in kernel.values.items():
                kwargs[name] = rule(dict(zip(kernel.arg_names, args, strict=False)) | kwargs)
        kernel = kernel.fn
    signature = inspect.signature(kernel.fn)
    options = {name: kwargs.pop(name) for name in _COMPILER_OPTIONS & kwargs.keys() - signature.parameters.keys()}
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{kernel.fn.__name__}({', '.join(signature.parameters)}): {error}") from None
    bound.apply_defaults()
    return kernel, dict(bound.arguments), options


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
    """The one device of all the tensors among ``values``; the CPU if there are none."""
    devices = {tensor.device for tensor in _tensors(values)} or {torch.device("cpu")}
    if len(devices) > 1:
        raise ValueError(f"a kernel's tensors must share one device, but they are on {sorted(map(str, devices))}")
    (device,) = devices
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"kernels run on CPU, CUDA and ROCm tensors, not on {device.type!r} ones")
    return device


def _tensors(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, TensorDescriptor):
            yield value.base
        elif isinstance(value, tuple):
            yield from _tensors(value)
        elif isinstance(value, np.ndarray):
            raise TypeError("a kernel takes torch tensors, not NumPy arrays; wrap the array in torch.from_numpy")
