"""Tensor descriptors at little cost to the host."""

from collections.abc import Callable

import torch
from triton.tools.tensor_descriptor import TensorDescriptor


def descriptor_maker(
    shape: list[int], strides: list[int], block: list[int]
) -> Callable[[torch.Tensor], TensorDescriptor]:
    """A function from a tensor to its descriptor. Triton checks the first; the rest must be laid out like it."""
    fields: dict[str, object] = {}

    def make(base: torch.Tensor) -> TensorDescriptor:
        if not fields:
            fields.update(vars(TensorDescriptor(base, shape, strides, block)) | {"base": None})
        descriptor = object.__new__(TensorDescriptor)
        descriptor.__dict__.update(fields, base=base)
        return descriptor

    return make
