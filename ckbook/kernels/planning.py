"""What every family plans its launches from.

Choosing tiles and working out a kernel's constants costs the host far more than a launch. So each family does that once
for each kind of call, in a function marked `cached_plan`. Its arguments are what the choice depends on: a `TensorView`
of each tensor, the options and the processor. The plan that it returns holds a `RepeatedLaunch` for each kernel. Its
``run`` method checks the CPU limit, allocates the results and launches.
"""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import triton.language as tl

Plan = TypeVar("Plan")

MOST_PLANS = 4096
"""Enough for every layer of a large model at hundreds of batch sizes."""
derived_caches: list[dict[Any, Any]] = []
"""Those of `call_cache`, which hold plans too."""


def cached_plan(plan: Callable[..., Plan]) -> "functools._lru_cache_wrapper[Plan]":
    """Keep the plans that were used most recently. After ``cache_clear()``, every call is planned anew."""
    cached = functools.lru_cache(maxsize=MOST_PLANS)(plan)
    clear_plans = cached.cache_clear

    def cache_clear() -> None:
        clear_plans()
        for cache in derived_caches:
            cache.clear()

    cached.cache_clear = cache_clear  # type: ignore[method-assign]
    return cached


class TensorView(NamedTuple):
    """Everything about a tensor that a compiled kernel is specialised on."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    aligned: bool
    """Whether the first element is at a multiple of 16 bytes."""
    device: torch.device


def view_of(tensor: torch.Tensor) -> TensorView:
    fields = (tensor.shape, tensor.stride(), tensor.dtype, tensor.data_ptr() % 16 == 0, tensor.device)
    return tuple.__new__(TensorView, fields)  # the constructor of a named tuple is written in Python


def optional_view(tensor: torch.Tensor | None) -> TensorView | None:
    return None if tensor is None else view_of(tensor)


@cached_plan
def contiguous_view(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> TensorView:
    """The view of a tensor that is yet to be allocated."""
    return TensorView(shape, torch.empty(shape, device="meta").stride(), dtype, True, device)


def last_offset(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements past the first one the last one lies."""
    return sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))


def index_type(*largest: int) -> tl.dtype:
    """The type in which a kernel computes its offsets, given the largest offsets and counts that it will form.

    64-bit arithmetic takes twice the registers and instructions, so it is used only where 32 bits would overflow.
    """
    return tl.int64 if max(largest) >= 2**31 else tl.int32


def merge_dims(shape: Sequence[int], strides: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The fewest (sizes, strides) that walk the same elements in the same order, innermost first. Never empty."""
    merged: list[tuple[int, int]] = []
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if merged and stride == merged[-1][0] * merged[-1][1]:
            merged[-1] = (merged[-1][0] * size, merged[-1][1])
        elif size != 1:
            merged.append((size, stride))
    sizes, steps = zip(*(merged or [(1, 0)]), strict=True)
    return sizes, steps


def may_overlap_itself(view: TensorView) -> bool:
    """Whether two indices may name one element: some stride does not clear all the smaller ones."""
    reach = 0
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in view.shape
        reach += (size - 1) * stride
    return False


def check_apart(out: torch.Tensor, **inputs: torch.Tensor | None) -> None:
    """Raise unless every element of ``out`` has memory of its own."""
    if not out.is_contiguous() and may_overlap_itself(view_of(out)):
        raise ValueError(f"out has elements that share memory (strides {out.stride()}); pass one that is not expanded")
    for name, tensor in inputs.items():
        if tensor is not None and may_share_memory(out, tensor):
            raise ValueError(f"out overlaps {name}, which would be overwritten while it is read; use another tensor")


def may_share_memory(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether two tensors on one device have a byte in common. Views that only interleave have none."""
    one, other = first.untyped_storage(), second.untyped_storage()
    if one.data_ptr() + one.nbytes() <= other.data_ptr() or other.data_ptr() + other.nbytes() <= one.data_ptr():
        return False
    return bool(first.numel() and second.numel()) and np.may_share_memory(
        _addresses(first),
        _addresses(second),
        max_work=10_000,  # type: ignore[arg-type]
    )


def _addresses(tensor: torch.Tensor) -> np.ndarray:
    """An array with the tensor's addresses, for NumPy's overlap solver. It may point at a GPU: never read it."""
    size = tensor.element_size()
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), True),
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * size for stride in tensor.stride()),
        "typestr": f"|V{size}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
