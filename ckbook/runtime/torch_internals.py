"""Every private name of PyTorch's that the kernels use.

They let a call skip the dispatcher, which saves a third of the host's time, and they make errors more exact. PyTorch
may rename any of them. So each is looked up and tried once, here, and has a stand-in that is slower or vaguer but
never wrong.
"""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad


def _probe(path: str, *example: object) -> Callable[..., Any] | None:
    """The function at ``torch.<path>``, if it is there and takes these arguments."""
    try:
        function = operator.attrgetter(path)(torch)
        function(*example)
    except (AttributeError, TypeError):
        return None
    return function


_TENSOR = torch.empty(0, device="cpu")

# ---- Whether anything but autograd is watching. If one of these is missing, every call goes through the dispatcher.

_dispatch_modes = _probe("_C._len_torch_dispatch_stack") or (lambda: True)
_function_modes = _probe("_C._is_torch_function_mode_enabled") or (lambda: True)
_profiler = _probe("autograd._profiler_enabled") or (lambda: True)
_jit_tracer = _probe("_C._is_tracing") or torch.jit.is_tracing
_transforms = _probe("_C._are_functorch_transforms_active")
_KNOWS_FORWARD_LEVEL = isinstance(getattr(forward_ad, "_current_level", None), int)


def may_be_watched() -> bool:
    """Whether a mode, a profiler, a tracer, a ``torch.func`` transform or forward-mode AD may follow the call."""
    if _transforms is None or _transforms():
        return True
    return bool(_dispatch_modes() or _function_modes() or _profiler() or _jit_tracer() or may_have_tangents())


def may_have_tangents() -> bool:
    return not _KNOWS_FORWARD_LEVEL or forward_ad._current_level >= 0


def in_func_transform() -> bool:
    """Whether the call is known to be inside ``vmap``, ``grad`` or another transform."""
    return _transforms is not None and _transforms()


# ---- Quicker forms of public functions. Those for a GPU cannot be tried here, since that would start CUDA.

current_device: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)
current_stream: Callable[[int], int] = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream
)
may_autocast = _probe("_C._is_any_autocast_enabled") or (lambda: True)
_fp32_precision = _probe("_C._get_fp32_precision_getter", "cuda", "matmul")


def matmul_precision() -> str:
    return _fp32_precision("cuda", "matmul") if _fp32_precision else torch.backends.cuda.matmul.fp32_precision


Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor]
"""Takes a shape, strides and a type."""
_HAS_INDUCTORS_ALLOCATORS = _probe("_C._dynamo.guards._empty_strided_cpu", (1,), (1,), torch.float32) is not None


def allocator(device: torch.device) -> Allocator:
    """``torch.empty_strided`` on a device that will be the current one. Inductor's form of it takes half the time."""

    def public(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)

    if not _HAS_INDUCTORS_ALLOCATORS:
        return public
    return getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}", public)


def bare_apply(function: Any) -> Callable[..., Any]:
    """An ``autograd.Function``'s ``apply``, less its Python wrapper, which serves only ``torch.func``."""
    return getattr(super(torch.autograd.Function, function), "apply", function.apply)


# ---- Calling an operator from inside its own autograd kernel. Without this, PyTorch's autograd kernel is used.

CAN_SKIP_AUTOGRAD = hasattr(torch._C, "_AutoDispatchBelowAutograd")
below_autograd: Callable[[], contextlib.AbstractContextManager[Any]] = getattr(
    torch._C, "_AutoDispatchBelowAutograd", contextlib.nullcontext
)

# ---- For the words of errors

has_storage = _probe("_C._has_storage", _TENSOR) or (lambda tensor: True)
is_zero_tensor = _probe("Tensor._is_zerotensor", _TENSOR) or (lambda tensor: False)
is_wrapped_by_transform = _probe("_C._functorch.is_functorch_wrapped_tensor", _TENSOR) or (lambda tensor: False)


def is_fake(tensor: torch.Tensor) -> bool:
    return any(kind.__name__ == "FakeTensor" for kind in type(tensor).__mro__)


def graph_break(msg: str) -> None:
    """Give `torch.compile` a reason for the break that follows. Dynamo takes seconds to load, so it is not probed."""
    if hasattr(torch._dynamo, "graph_break"):
        torch._dynamo.graph_break(msg=msg)
