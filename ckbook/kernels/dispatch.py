"""When a call may skip PyTorch's dispatcher, which costs the host about as much as the launch itself."""

import torch
from torch.autograd import forward_ad

_PLAIN = (torch.Tensor, torch.nn.Parameter)


def unobserved(*tensors: torch.Tensor | None) -> bool:
    """Whether the operator would do nothing but call its kernel: no autograd, tracing, profiling, mode or subclass."""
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
    recording = torch.is_grad_enabled()
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN or tensor.is_meta or tensor.is_neg() or (recording and tensor.requires_grad)
        ):
            return False
    return True
