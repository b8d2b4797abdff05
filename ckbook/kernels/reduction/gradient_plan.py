"""The launch for the gradient of a named reduction, and the choice of its tile.

`fast.gradient` says what ``total`` and ``count`` are for each operation. The forward pass has stored them, except for
a product, whose two are reduced here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from ckbook.base.integers import cdiv, next_power_of_2, packed_strides
from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch
from ckbook.runtime.limits import check_cpu_time

from ..planning import TensorView, cached_plan, contiguous_view, index_type, last_offset
from .fast.gradient import GradientTile, is_zero, reduce_grad_kernel, zero_to_one
from .operations import Reduction, accumulator_dtype, add, multiply
from .plan import ReduceOptions, ReducePlan, kept_strides, plan_reduce
from .problem import kept_dims, result_shape, row_length

_PRODUCT_OF_NONZEROS = Reduction(multiply, 1, on_input=zero_to_one)
_COUNT_OF_ZEROS = Reduction(add, 0, on_input=is_zero)

_WARPS = 4
_VECTORS = 4
_NARROW = 16
_KEPT_SIDE = 32
_WIDEST_LOAD_BYTES = 16
_FULL_ENOUGH = 0.9
_INTERPRETER_TILE = 1 << 16


class GradientOptions(NamedTuple):
    op: str
    dims: tuple[int, ...]
    propagate_nan: bool
    alpha: float


class GradientPlan:
    """For an x that is not empty. dx is laid out ``like_x``, as by `torch.empty_like`, or else it is contiguous."""

    def __init__(
        self,
        grad: TensorView,
        x: TensorView,
        count: TensorView | None,
        total: TensorView | None,
        options: GradientOptions,
        like_x: bool,
        processor: Processor,
    ) -> None:
        _check_rows(x, options.dims, grad, count, total)
        op = options.op
        acc = accumulator_dtype(x.dtype, op, grad.dtype)
        self._reductions: list[ReducePlan] = []
        if op == "prod":
            self._reductions = [
                plan_reduce(x, ReduceOptions(row_op, options.dims), False, acc, processor)
                for row_op in (_COUNT_OF_ZEROS, _PRODUCT_OF_NONZEROS)
            ]

        self._shape = x.shape
        self._strides = _dense_strides(x) if like_x else contiguous_view(x.shape, x.dtype, x.device).strides
        dims = _dims_in_memory_order(self._strides, grad, x, options.dims)
        tile = _choose_tile(dims, x.dtype.itemsize, processor)
        programs = math.prod(map(cdiv, _axis_sizes(dims), tile.shape))
        self._launch = RepeatedLaunch(
            reduce_grad_kernel,
            programs,
            sizes=tuple(dim.size for dim in dims),
            dx_strides=tuple(dim.dx_stride for dim in dims),
            x_strides=tuple(dim.x_stride for dim in dims),
            grad_strides=tuple(dim.grad_stride for dim in dims),
            row_strides=tuple(dim.row_stride for dim in dims),
            flat_strides=tuple(dim.flat_stride for dim in dims),
            scale=options.alpha / row_length(x.shape, options.dims) if op == "mean" else options.alpha,
            OP=op,
            TILE=tile,
            ACC=tl.float64 if acc == torch.float64 else tl.float32,
            OFFSET=_offset_type(dims, tile),
            num_warps=_WARPS,
        )

        seconds_per_program = 0.01 * (2 + len(x.shape))  # modelled for one CPU core
        self._cpu_seconds = programs * seconds_per_program if processor.is_interpreter else 0
        self._description = f"the gradient of {math.prod(x.shape):,} elements"

    def run(self, grad: Tensor, x: Tensor, count: Tensor | None, total: Tensor | None) -> Tensor:
        if self._cpu_seconds:
            check_cpu_time(self._cpu_seconds, self._description)
        if self._reductions:
            count, total = [plan.run(x).values for plan in self._reductions]
        dx = x.new_empty_strided(self._shape, self._strides)
        self._launch(dx, grad, x, count, total)
        return dx


plan_gradient = cached_plan(GradientPlan)


def _check_rows(x: TensorView, dims: Sequence[int], grad: TensorView, *saved: TensorView | None) -> None:
    """The operators are public, and the kernel would read past the end of a tensor that is too small."""
    shapes = result_shape(x.shape, dims, keepdim=False), result_shape(x.shape, dims, keepdim=True)
    for view in (grad, *saved):
        if view is not None and view.shape not in shapes:
            raise ValueError(f"the gradient needs tensors of the result's shape, {[*shapes[0]]}, not {[*view.shape]}")
    if not all(view is None or _as_meta(view).is_contiguous() for view in saved):
        raise ValueError("what the forward pass saved must stay contiguous")


def _as_meta(view: TensorView) -> Tensor:
    return torch.empty_strided(view.shape, view.strides, device="meta")


def _dense_strides(x: TensorView) -> tuple[int, ...]:
    return torch.empty_like(_as_meta(x)).stride()


class _Dim(NamedTuple):
    """A dimension of x, and what one step along it adds to each offset that the kernel forms."""

    size: int
    dx_stride: int = 0
    x_stride: int = 0
    grad_stride: int = 0
    row_stride: int = 0
    """In ``total`` and ``count``. Only a kept dimension has one."""
    flat_stride: int = 0
    """In the element's index within its row. Only a reduced dimension has one."""

    @property
    def strides(self) -> tuple[int, ...]:
        return self[1:]


def _dims_in_memory_order(
    dx_strides: Sequence[int], grad: TensorView, x: TensorView, reduced: Sequence[int]
) -> list[_Dim]:
    """The fewest dimensions that describe all the tensors, but at least three. The fastest in dx comes first."""
    rank = len(x.shape)

    def with_zeros(own_dims: Sequence[int], strides: Sequence[int]) -> list[int]:
        stride_of = dict(zip(own_dims, strides, strict=True))
        return [stride_of.get(d, 0) for d in range(rank)]

    kept = kept_dims(rank, reduced)
    grad_strides = with_zeros(kept, kept_strides(grad, x, reduced))
    row_strides = with_zeros(kept, packed_strides(result_shape(x.shape, reduced, keepdim=False)))
    flat_strides = with_zeros(reduced, packed_strides([x.shape[d] for d in reduced]))
    dims = map(_Dim, x.shape, dx_strides, x.strides, grad_strides, row_strides, flat_strides)

    merged: list[_Dim] = []
    for dim in sorted(dims, key=lambda dim: dim.dx_stride):
        if dim.size == 1:
            continue
        if merged and dim.strides == tuple(merged[-1].size * stride for stride in merged[-1].strides):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * dim.size)
        else:
            merged.append(dim)
    return merged + [_Dim(size=1)] * (3 - len(merged))


def _axis_sizes(dims: Sequence[_Dim]) -> tuple[int, int, int]:
    inner, middle, *outer = dims
    return inner.size, middle.size, math.prod(dim.size for dim in outer)


def _choose_tile(dims: Sequence[_Dim], itemsize: int, processor: Processor) -> GradientTile:
    inner, middle, *outer = dims
    is_kept = (inner.row_stride > 0, middle.row_stride > 0, any(dim.row_stride for dim in outer))
    other_strides = [stride for dim in (middle, *outer) for stride in (dim.x_stride, dim.dx_stride)]
    widest = _WIDEST_LOAD_BYTES // itemsize
    vector = math.gcd(widest, inner.size, *other_strides) if other_strides else 1

    elements = _WARPS * 32 * max(_VECTORS * vector, _NARROW * 2 // max(itemsize, 2))
    longest = elements
    if processor.is_interpreter:
        elements = longest = _INTERPRETER_TILE
    elif is_kept[0]:
        longest = max(_KEPT_SIDE * max(vector, 4), elements // next_power_of_2(middle.size))

    sizes = _axis_sizes(dims)
    inner_side = _side(sizes[0], min(longest, elements), shortest=32 * vector)
    middle_side = _side(sizes[1], elements // inner_side, shortest=max(32 * vector // inner_side, 1))
    outer_side = min(elements // (inner_side * middle_side), next_power_of_2(sizes[2]))
    shape = (inner_side, middle_side, outer_side)
    needs_mask = tuple(size % side != 0 for size, side in zip(sizes, shape, strict=True))
    return GradientTile(shape, needs_mask, is_kept, vector)


def _side(size: int, longest: int, shortest: int) -> int:
    """The longest side that wastes few threads on padding."""
    side = min(longest, next_power_of_2(size))
    while side > shortest and size < _FULL_ENOUGH * cdiv(size, side) * side:
        side //= 2
    return side


def _offset_type(dims: Sequence[_Dim], tile: GradientTile) -> tl.dtype:
    """Masked elements form offsets too, so the dimensions along which the tile lies reach one tile past their ends."""
    sizes = [dim.size for dim in dims]
    for d, side in zip((0, 1, -1), tile.shape, strict=True):
        sizes[d] += side
    return index_type(last_offset(sizes, [max(*dim.strides, 1) for dim in dims]))
