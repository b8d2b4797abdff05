"""Before PyTorch's dispatcher: clearer checks than its own, and when a call may skip it to save the host's time."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from ckbook.runtime import torch_internals
from ckbook.runtime.memory import check_memory, has_address

from .element_types import MATRIX_FLOATS

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)


def check_tensor(value: Any, name: str) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(value).__name__}")
    if value.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a nested one")
    if value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not {value.layout}")
    if value.is_quantized:
        raise TypeError(f"{name} is a quantized tensor; pass .dequantize() or .int_repr()")


def tensors_among(arguments: tuple[Any, ...]) -> list[torch.Tensor]:
    return [argument for argument in arguments if isinstance(argument, torch.Tensor)]


def is_watched() -> bool:
    """Whether a tracer, a profiler, a mode or a transform may be following the call."""
    return torch.compiler.is_compiling() or torch_internals.may_be_watched()


def unobserved(*tensors: torch.Tensor | None) -> bool:
    """Whether nothing but autograd could tell that the dispatcher was skipped.

    That needs plain tensors with their values in memory, and no tracer, profiler, mode or transform.
    """
    if is_watched():
        return False
    for x in tensors:
        if x is not None and (type(x) not in PLAIN_TENSORS or x.is_neg() or x.is_conj() or not has_address(x)):
            return False
    return True


def recording(*tensors: torch.Tensor | None) -> bool:
    """Whether autograd records a call on these tensors."""
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def needs_no_operator(*tensors: torch.Tensor | None) -> bool:
    """Whether a call may run its plan itself, because neither autograd nor anything else follows it."""
    return unobserved(*tensors) and not recording(*tensors)


def outside_the_graph(what: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Under `torch.compile`, break the graph and call ``function`` eagerly. With ``fullgraph``, the error says why."""
    torch_internals.graph_break(msg=f"ckbook cannot put {what} into a compiled graph")
    return torch.compiler.disable(function)(*args, **kwargs)


def refuse_tangents(name: str, tensors: list[torch.Tensor]) -> None:
    """Raise if forward-mode AD follows one of the tensors. PyTorch would take a result with no tangent for zeros."""
    if torch_internals.may_have_tangents() and any(forward_ad.unpack_dual(x).tangent is not None for x in tensors):
        raise NotImplementedError(
            f"{name} has no forward-mode derivative, which torch.func.jvp, jacfwd and dual tensors need; "
            "use reverse mode, or the PyTorch reference"
        )


def autocast(*operands: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """A GEMM's operands, cast as autocast casts those of ``linear``."""
    device_type = "cuda" if operands[0].is_cuda else "cpu"
    if not torch.is_autocast_enabled(device_type):
        return operands
    dtype = torch.get_autocast_dtype(device_type)
    return tuple([_cast(x, dtype) if x.dtype in MATRIX_FLOATS and x.dtype != dtype else x for x in operands])


def _cast(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    # PyTorch's cast reads a freed storage without looking, and the operator's own check would come too late.
    if not torch.compiler.is_compiling() and type(x) in PLAIN_TENSORS and not has_address(x) and _was_freed(x):
        check_memory(x, "an operand")
    return x.to(dtype)


def _was_freed(x: torch.Tensor) -> bool:
    """Of the plain tensors that have no address, only these are unknown to the dispatcher."""
    return (
        torch_internals.has_storage(x) and x.untyped_storage().nbytes() == 0 and not torch_internals.is_zero_tensor(x)
    )
