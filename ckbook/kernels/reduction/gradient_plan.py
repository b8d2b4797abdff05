"""The launch for the gradient of a named reduction.

`fast.gradient` says what ``total`` and ``count`` are for each operation. The forward pass has stored them, except for
a product, whose two are reduced here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch
from ckbook.runtime.limits import check_cpu_time

from ..planning import TensorView, cached_plan, contiguous_view
from .fast.gradient import Derivative, is_zero, zero_to_one
from .gradient_tiling import WARPS, choose_tiling, dims_in_memory_order
from .operations import Reduction, accumulator_dtype, add, multiply
from .plan import ReduceOptions, ReducePlan, plan_reduce
from .problem import result_shape, row_length

_PRODUCT_OF_NONZEROS = Reduction(multiply, 1, on_input=zero_to_one)
_COUNT_OF_ZEROS = Reduction(add, 0, on_input=is_zero)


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

        self._shape = tuple(x.shape)
        self._strides = _dense_strides(x) if like_x else contiguous_view(x.shape, x.dtype, x.device).strides
        self._reads_x = _depends_on_x(op, indices=total is None)
        dims = dims_in_memory_order(self._strides, grad, x, options.dims)
        tiling = choose_tiling(dims, x, self._reads_x, processor)
        self._launch = RepeatedLaunch(
            tiling.kernel,
            tiling.programs,
            sizes=tuple(dim.size for dim in tiling.dims),
            grad_strides=tuple(dim.grad_stride for dim in tiling.dims),
            row_strides=tuple(dim.row_stride for dim in tiling.dims),
            index_strides=tuple(dim.index_stride for dim in tiling.dims),
            scale=options.alpha / row_length(x.shape, options.dims) if op == "mean" else options.alpha,
            DERIVATIVE=Derivative(op, tuple(dim.is_kept for dim in tiling.dims), in_fp64=acc == torch.float64),
            num_warps=WARPS,
            **tiling.arguments,
        )

        seconds_per_program = 0.01 * (2 + len(x.shape))  # modelled for one CPU core
        self._cpu_seconds = tiling.programs * seconds_per_program if processor.is_interpreter else 0
        self._description = f"the gradient of {math.prod(x.shape):,} elements"

    def run(self, grad: Tensor, x: Tensor, count: Tensor | None, total: Tensor | None) -> Tensor:
        if self._cpu_seconds:
            check_cpu_time(self._cpu_seconds, self._description)
        if self._reductions:
            (count, _), (total, _) = [plan.run(x) for plan in self._reductions]
        dx = x.new_empty_strided(size=self._shape, stride=self._strides)
        self._launch(dx, x if self._reads_x else None, grad, total, count)
        return dx


plan_gradient = cached_plan(GradientPlan)


def _depends_on_x(op: str, indices: bool) -> bool:
    """A minimum or maximum with indices has its answer in those. An absmax still needs the sign of x."""
    return op not in ("sum", "mean") and not (op in ("min", "max") and indices)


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
