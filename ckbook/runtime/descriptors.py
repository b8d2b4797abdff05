"""Tensor descriptors at little cost to the host."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor


def descriptor_maker(
    shape: list[int], strides: list[int], block: list[int], lds_layout: object = None
) -> Callable[[torch.Tensor], TensorDescriptor]:
    """A function from a tensor to its descriptor. Triton checks the first; the rest must be laid out like it.

    Given ``lds_layout``, the descriptors are Gluon's, which also say how a block lies in LDS.
    """
    kind: Any = TensorDescriptor
    arguments: tuple[object, ...] = (shape, strides, block)
    if lds_layout is not None:
        from triton.experimental.gluon.nvidia import hopper  # only Gluon's kernels depend on Gluon

        kind = hopper.TensorDescriptor
        arguments += (lds_layout,)
    # A descriptor can be copied field by field only while Triton keeps it as a plain dataclass.
    copies_by_fields = hasattr(kind, "__dataclass_fields__") and not hasattr(kind, "__slots__")
    fields: dict[str, object] = {}

    def make(base: torch.Tensor) -> TensorDescriptor:
        if not fields:
            checked = kind(base, *arguments)
            if copies_by_fields:
                fields.update(vars(checked), base=None)  # without the tensor, which must not be kept alive
            return checked
        descriptor = object.__new__(kind)  # skips the checks, which cost more than the launch
        descriptor.__dict__ = {**fields, "base": base}
        return descriptor

    return make


def with_base(descriptor: Any, base: object) -> Any:
    """A descriptor of the same layout on another tensor. Nothing is checked."""
    other = copy.copy(descriptor)
    other.base = base
    return other
