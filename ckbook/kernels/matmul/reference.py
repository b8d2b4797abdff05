"""What `gemm` computes, in PyTorch."""

from collections.abc import Callable

import torch
from torch.nn import functional

_NAMED: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "silu": functional.silu,
}


def gemm_reference(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    bias: torch.Tensor | None = None,
    epilogue: str | Callable[[torch.Tensor], torch.Tensor] | None = None,
) -> torch.Tensor:
    """``epilogue(a @ b.T + bias)`` in fp64. A custom ``epilogue`` is a PyTorch function here."""
    if isinstance(epilogue, str):
        if epilogue not in _NAMED:
            raise ValueError(f"unknown epilogue {epilogue!r}; the named ones are {', '.join(_NAMED)}")
        epilogue = _NAMED[epilogue]
    c = a.double() @ b.double().T
    if bias is not None:
        c = c + bias.double()
    return c if epilogue is None else epilogue(c)
