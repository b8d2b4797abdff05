"""Whether a tensor's elements really lie at its address.

A kernel is given an address and nothing else. Many tensors have a shape and a type but no such memory, and a kernel
that follows their address reads garbage or ends the process.
"""

import torch

from . import torch_internals

LARGER_THAN_ANY_OFFSET = 1 << 44  # 16 TiB. Most real addresses are above it, which spares them the exact test


def has_address(tensor: torch.Tensor) -> bool:
    """Whether the storage points anywhere. This is the quick test, for every call; `check_memory` gives reasons."""
    try:
        address = tensor.data_ptr()
    except RuntimeError:  # sparse tensors, and the wrappers of torch.func, have no storage to ask
        return False
    # With a storage that points nowhere, the address is just the tensor's offset in that storage.
    if address > LARGER_THAN_ANY_OFFSET or address != tensor.storage_offset() * tensor.itemsize:
        return True
    return tensor.numel() == 0 and not tensor.is_meta


def check_memory(tensor: torch.Tensor, name: str) -> None:
    """Raise unless a kernel that follows the tensor's address and strides finds the tensor's values."""
    if reason := _why_unreadable(tensor):
        raise ValueError(f"{name} {reason}")


def _why_unreadable(tensor: torch.Tensor) -> str | None:
    if tensor.is_nested:
        return "is a nested tensor, which has no strides; pass its parts one by one"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}, and a kernel needs a dense tensor; pass .to_dense()"
    if tensor.is_neg() or tensor.is_conj():
        return "is a negative or conjugate view, whose memory has other signs; pass .resolve_conj().resolve_neg()"
    if torch_internals.is_fake(tensor):  # asking for its address would draw a warning
        return "is a fake tensor, which has no memory"
    if not has_address(tensor):
        return _why_no_address(tensor)
    needed, present = _bytes_reached(tensor), tensor.untyped_storage().nbytes()
    if needed > present:
        return f"reaches over {needed:,} bytes, but its storage was resized to {present:,}"
    return None


def _why_no_address(tensor: torch.Tensor) -> str:
    if tensor.is_meta:
        return "is a meta tensor, which has no memory"
    if torch_internals.is_zero_tensor(tensor):
        return "is a ZeroTensor, which stands for zeros and has no memory; pass .clone()"
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return f"is a {type(tensor).__name__}, a subclass with no memory of its own; pass the plain tensor inside it"
    if torch_internals.is_wrapped_by_transform(tensor) or not torch_internals.has_storage(tensor):
        return "is wrapped by a torch.func transform (vmap, grad, jvp or functionalize), and has no memory of its own"
    return "has no memory: its storage was freed, as FSDP frees a parameter's outside the forward and backward pass"


def _bytes_reached(tensor: torch.Tensor) -> int:
    """From the start of the storage to the end of the last element."""
    if tensor.numel() == 0:
        return 0
    if tensor.is_contiguous():
        span = tensor.numel()
    else:
        span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int(tensor.storage_offset() + span) * tensor.itemsize
