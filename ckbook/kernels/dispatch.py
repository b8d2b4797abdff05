"""When a call may skip PyTorch's dispatcher, which costs the host about as much as the launch itself."""

import torch
from torch.autograd import forward_ad

_PLAIN = (torch.Tensor, torch.nn.Parameter)


def unobserved(*tensors: torch.Tensor | None) -> bool:
    """Whether nothing but autograd could tell that the operator was skipped: no tracer, profiler, mode or subclass."""
    if (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd._profiler_enabled()
        or forward_ad._current_level >= 0
    ):
        return False
    return all(x is None or (type(x) in _PLAIN and not x.is_meta and not x.is_neg()) for x in tensors)


def recording(*tensors: torch.Tensor | None) -> bool:
    """Whether autograd records a call on these tensors."""
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)
