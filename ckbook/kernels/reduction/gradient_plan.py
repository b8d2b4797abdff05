"""The launch for the gradient of a named reduction, and the choice of its tile.

`fast.gradient` says what ``total`` and ``count`` are for each operation. The forward pass has stored them, except for
a product, whose two are reduced here.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from ckbook.base.integers import cdiv, next_power_of_2, packed_strides
from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch
from ckbook.runtime.limits import check_cpu_time

from ..planning import TensorView, cached_plan, contiguous_view, index_type, last_offset
from .fast.gradient import Derivative, flat_grad_kernel, is_zero, tiled_grad_kernel, zero_to_one
from .operations import Reduction, accumulator_dtype, add, multiply
from .plan import ReduceOptions, ReducePlan, kept_strides, plan_reduce
from .problem import kept_dims, result_shape, row_length

_PRODUCT_OF_NONZEROS = Reduction(multiply, 1, on_input=zero_to_one)
_COUNT_OF_ZEROS = Reduction(add, 0, on_input=is_zero)

_WARPS = 4
_WARP_SIZE = 32
_BYTES_PER_THREAD = 64
_KEPT_SIDE = 256
_FLAT = True
_WITHOUT_X = ("sum", "mean")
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
        tiling = _flat_tiling(dims, x, op, processor) or _strided_tiling(dims, x, op, processor)
        programs = tiling.programs
        self._launch = RepeatedLaunch(
            tiling.kernel,
            programs,
            sizes=tuple(dim.size for dim in tiling.dims),
            grad_strides=tuple(dim.grad_stride for dim in tiling.dims),
            row_strides=tuple(dim.row_stride for dim in tiling.dims),
            index_strides=tuple(dim.index_stride for dim in tiling.dims),
            scale=options.alpha / row_length(x.shape, options.dims) if op == "mean" else options.alpha,
            DERIVATIVE=Derivative(op, tuple(dim.is_kept for dim in tiling.dims), in_fp64=acc == torch.float64),
            num_warps=_WARPS,
            **tiling.arguments,
        )

        seconds_per_program = 0.01 * (2 + len(x.shape))  # modelled for one CPU core
        self._cpu_seconds = programs * seconds_per_program if processor.is_interpreter else 0
        self._description = f"the gradient of {math.prod(x.shape):,} elements"

    def run(self, grad: Tensor, x: Tensor, count: Tensor | None, total: Tensor | None) -> Tensor:
        if self._cpu_seconds:
            check_cpu_time(self._cpu_seconds, self._description)
        if self._reductions:
            (count, _), (total, _) = [plan.run(x) for plan in self._reductions]
        dx = x.new_empty_strided(self._shape, self._strides)
        self._launch(dx, x, grad, total, count)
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
    index_stride: int = 0
    """In the element's index within its row. Only a reduced dimension has one."""

    @property
    def strides(self) -> tuple[int, ...]:
        return self[1:]

    @property
    def is_kept(self) -> bool:
        return self.row_stride > 0


def _dims_in_memory_order(
    dx_strides: Sequence[int], grad: TensorView, x: TensorView, reduced: Sequence[int]
) -> list[_Dim]:
    """The fewest dimensions that describe all the tensors. The fastest in dx comes first."""
    rank = len(x.shape)

    def with_zeros(own_dims: Sequence[int], strides: Sequence[int]) -> list[int]:
        stride_of = dict(zip(own_dims, strides, strict=True))
        return [stride_of.get(d, 0) for d in range(rank)]

    kept = kept_dims(rank, reduced)
    grad_strides = with_zeros(kept, kept_strides(grad, x, reduced))
    row_strides = with_zeros(kept, packed_strides(result_shape(x.shape, reduced, keepdim=False)))
    index_strides = with_zeros(reduced, packed_strides([x.shape[d] for d in reduced]))
    dims = map(_Dim, x.shape, dx_strides, x.strides, grad_strides, row_strides, index_strides)

    merged: list[_Dim] = []
    for dim in sorted(dims, key=lambda dim: dim.dx_stride):
        if dim.size == 1:
            continue
        if merged and dim.strides == tuple(merged[-1].size * stride for stride in merged[-1].strides):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * dim.size)
        else:
            merged.append(dim)
    return merged


class _Tiling(NamedTuple):
    kernel: Any
    programs: int
    dims: list[_Dim]
    arguments: dict[str, Any]
    """Those that only this kernel takes."""


def _strided_tiling(dims: list[_Dim], x: TensorView, op: str, processor: Processor) -> _Tiling:
    """A tile as long as possible along the inner dimension, then along the middle one, and then the outer ones."""
    dims = _at_least(3, dims)
    inner, middle, *outer = dims
    sizes = (inner.size, middle.size, math.prod(dim.size for dim in outer))
    is_kept = (inner.is_kept, middle.is_kept, any(dim.is_kept for dim in outer))
    vector = _aligned_vector(dims, x)
    elements = _tile_elements(x, op, processor)
    if vector == 1:
        elements //= 2  # each element has an address of its own, and those take registers

    longest = elements
    if inner.is_kept and not processor.is_interpreter:
        # Each column of the tile loads the numbers of another row, so leave room for many lines that share them.
        longest = max(_KEPT_SIDE, elements // next_power_of_2(middle.size))
    warp_load = _WARP_SIZE * vector
    inner_side = _side(inner.size, longest, shortest=warp_load)
    middle_side = _side(middle.size, elements // inner_side, shortest=cdiv(warp_load, inner_side))
    outer_side = min(elements // (inner_side * middle_side), next_power_of_2(sizes[2]))
    shape = (inner_side, middle_side, outer_side)
    needs_mask = tuple(size % side != 0 for size, side in zip(sizes, shape, strict=True))

    # Masked elements form offsets too, up to one tile past the end.
    reach = [dim.size for dim in dims]
    for d, side in zip((0, 1, -1), shape, strict=True):
        reach[d] += side
    arguments = {
        "dx_strides": tuple(dim.dx_stride for dim in dims),
        "x_strides": tuple(dim.x_stride for dim in dims),
        "SHAPE": shape,
        "NEEDS_MASK": needs_mask,
        "ROWS_NEED_MASK": tuple(masked and kept for masked, kept in zip(needs_mask, is_kept, strict=True)),
        "VECTOR": vector,
        "OFFSET": index_type(last_offset(reach, [max(*dim.strides, 1) for dim in dims])),
    }
    return _Tiling(tiled_grad_kernel, math.prod(map(cdiv, sizes, shape)), dims, arguments)


def _flat_tiling(dims: list[_Dim], x: TensorView, op: str, processor: Processor) -> _Tiling | None:
    """None if `flat_grad_kernel` cannot do the job, or would have no wider loads and stores."""
    dims = _at_least(2, dims)
    inner, *others = dims
    is_like_dx = x.aligned and all(dim.x_stride == dim.dx_stride for dim in dims)
    if not is_like_dx and op not in _WITHOUT_X:
        return None
    if inner.is_kept and any(dim.is_kept for dim in others):
        return None
    vector = _WIDEST_LOAD_BYTES // x.dtype.itemsize
    while not inner.is_kept and vector > inner.size + 1:  # a vector may touch only two lines
        vector //= 2
    if inner.size % vector == 0 or not _FLAT:
        return None

    elements = math.prod(x.shape)
    tile = _tile_elements(x, op, processor)
    if inner.is_kept:
        band_length = inner.size * vector
        bands = cdiv(elements, band_length)
        longest = max(_KEPT_SIDE, tile // next_power_of_2(bands))
        width = _side(band_length, longest, shortest=_WARP_SIZE * vector)
        height = tile // width
        programs = cdiv(bands, height) * cdiv(band_length, width)
        reach = elements + height * band_length + width
    else:
        width = vector
        height = tile // width
        programs = cdiv(elements, tile)
        reach = elements + tile + inner.size
    last_grad = last_offset([dim.size for dim in dims], [dim.grad_stride for dim in dims])
    offset = index_type(reach, last_grad)
    arguments = {"elements": elements, "HEIGHT": height, "WIDTH": width, "VECTOR": vector, "HAS_TAIL": elements % vector != 0, "OFFSET": offset}
    return _Tiling(flat_grad_kernel, programs, dims, arguments)


def _at_least(count: int, dims: list[_Dim]) -> list[_Dim]:
    return dims + [_Dim(size=1)] * (count - len(dims))


def _aligned_vector(dims: list[_Dim], x: TensorView) -> int:
    """The most elements that always lie side by side, and aligned."""
    inner, *others = dims
    strides = [stride for dim in others for stride in (dim.x_stride, dim.dx_stride)]
    return math.gcd(_WIDEST_LOAD_BYTES // x.dtype.itemsize, inner.size, *strides)


def _tile_elements(x: TensorView, op: str, processor: Processor) -> int:
    if processor.is_interpreter:
        return _INTERPRETER_TILE
    return _WARPS * _WARP_SIZE * _BYTES_PER_THREAD // x.dtype.itemsize


def _side(size: int, longest: int, shortest: int) -> int:
    """The longest side that wastes few threads on padding."""
    side = min(longest, next_power_of_2(size))
    while side > shortest and size < _FULL_ENOUGH * cdiv(size, side) * side:
        side //= 2
    return side
