"""From the views and options of a reduction to its launches. Each plan is made once, and kept.

As in CK, a "call" is one launch. The options are the keys of the plans, and also the parameters of the operators in
`operators`, in the same order.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import triton.language as tl
from torch import Tensor

from ckbook.base.integers import packed_strides
from ckbook.layout.ck_models.reduction import ReduceConfig, WorkspaceLayout
from ckbook.layout.ck_models.reduction.problem import INDEXED
from ckbook.runtime import limits
from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch

from ..planning import TensorView, cached_plan, contiguous_view, index_type, last_offset
from ..registration import Size
from . import tuning
from .fast.reduce import reduce_kernel
from .operations import (
    NAMED,
    Reduction,
    accumulator_dtype,
    check_request,
    check_scaling,
    identity_of,
    index_dtype,
    result_dtype,
    row_reducer,
)
from .problem import Problem, describe_problem, result_shape, row_length
from .workspace import workspace_layout, workspace_views


class ReduceOptions(NamedTuple):
    op: str | Reduction
    dims: tuple[int, ...]
    """Sorted, and counted from 0."""
    propagate_nan: bool = True
    alpha: float = 1.0
    method: str = "auto"
    config: str | None = None
    """The type string of a `ReduceConfig`."""
    keepdim: bool = False


class FirstCallOptions(NamedTuple):
    op: str | Reduction
    dims: tuple[int, ...]
    indices: bool
    propagate_nan: bool
    acc: torch.dtype
    config: str


class SecondCallOptions(NamedTuple):
    op: str | Reduction
    parts: Size
    length: Size
    acc: torch.dtype
    propagate_nan: bool
    alpha: float
    beta: float
    config: str | None


class Results(NamedTuple):
    values: Tensor
    indices: Tensor
    """Empty if none were asked for, since an operator returns the same number of tensors every time."""


class SavedResults(NamedTuple):
    """`Results`, and what the backward pass needs to know about each row. A tensor that is not needed is empty."""

    values: Tensor
    indices: Tensor
    """For min, max and absmax. If no indices were asked for, it is the number of elements that equal the extreme."""
    total: Tensor
    """The norm or the extreme, before it is scaled and rounded."""


class Arithmetic(NamedTuple):
    """What is computed. Both calls of a split reduction share it."""

    op: str | Reduction
    acc: torch.dtype
    propagate_nan: bool
    length: int
    """Of a row of the original input."""
    alpha: float = 1.0
    beta: float = 0.0
    count_ties: bool = False
    """Whether the number of elements that equal the extreme takes the place of its index."""


class KernelCall:
    """One launch of `reduce_kernel`.

    Only the call that ``is_first`` applies the input function. Only the one that ``is_last`` applies the result
    function, alpha and beta. A reduction in one launch is both.
    """

    def __init__(
        self,
        problem: Problem,
        choice: tuning.Choice,
        arithmetic: Arithmetic,
        processor: Processor,
        *,
        is_first: bool,
        is_last: bool,
        early_launch: str | None = None,
    ) -> None:
        op = arithmetic.op
        reduction = NAMED[op] if isinstance(op, str) else op
        if choice.method == "atomic":
            store = "atomic"
        elif not is_last:
            store = "partial"
        else:
            store = "blend" if arithmetic.beta else "result"
        if not processor.has_dependent_launch:
            early_launch = None
        nvidia_options = {"launch_pdl": True} if early_launch == "wait" else {}

        launch = RepeatedLaunch(
            reduce_kernel,
            choice.programs,
            m_sizes=tuple(dim.size for dim in problem.kept),
            m_strides=tuple(dim.x_stride for dim in problem.kept),
            out_strides=tuple(dim.out_stride for dim in problem.kept),
            index_strides=tuple(dim.index_stride for dim in problem.kept),
            k_sizes=tuple(dim.size for dim in problem.reduced),
            k_strides=tuple(dim.x_stride for dim in problem.reduced),
            flat_strides=tuple(dim.flat_stride for dim in problem.reduced),
            parts=choice.parts,
            steps_per_part=choice.steps_per_part,
            steps=choice.steps,
            length=arithmetic.length,
            alpha=arithmetic.alpha,
            beta=arithmetic.beta,
            ROWS=choice.rows,
            K_TILE=choice.k_tile,
            COMBINE=reduction.combine,
            REDUCE_ROWS=row_reducer(reduction.combine),
            IDENTITY=identity_of(reduction, arithmetic.acc),
            ON_INPUT=reduction.on_input if is_first else None,
            ON_RESULT=reduction.on_result if is_last else None,
            SKIP_NAN=not arithmetic.propagate_nan and op in INDEXED and arithmetic.acc.is_floating_point,
            COUNT_TIES=arithmetic.count_ties,
            PAD_IN_LOAD=reduction in NAMED.values() and problem.x.dtype.is_floating_point,
            SCALE=is_last and arithmetic.alpha != 1,
            STORE=store,
            EARLY_LAUNCH=early_launch,
            RUNNING=_triton_type(_running_dtype(problem, arithmetic)),
            ACC=_triton_type(arithmetic.acc),
            OFFSET=_offset_type(problem, choice),
            num_warps=choice.warps,
            num_stages=1,
            **nvidia_options,
        )
        self.launch: Callable[..., None] = launch if choice.programs else _launch_nothing
        self._cpu_seconds = tuning.interpreter_seconds(problem, choice) if processor.is_interpreter else 0
        self._description = f"a {choice.method} reduction of {problem.m:,} x {problem.k:,}"

    def check_cpu_time(self) -> None:
        if self._cpu_seconds:
            limits.check_cpu_time(self._cpu_seconds, self._description)

    def run(self, x: Tensor, carried: Tensor | None, out: Tensor, index: Tensor | None) -> None:
        """In a second call, ``x`` is the partial results and ``carried`` their indices."""
        self.check_cpu_time()
        self.launch(x, carried, out, index, None)


def _launch_nothing(*_tensors: Tensor | None) -> None:
    """For an empty result."""


def _running_dtype(problem: Problem, arithmetic: Arithmetic) -> torch.dtype:
    """The type of a thread's running results.

    x's own type holds an extreme exactly. In 16 bits no element is converted, and one instruction takes two of them.
    That pays where ties are counted. With indices, it measured faster only if the vector loads run along K.
    """
    if problem.x.dtype not in (torch.float16, torch.bfloat16) or arithmetic.op not in INDEXED:
        return arithmetic.acc
    vectors_along_k = problem.has_wide_loads and not problem.m_is_fastest
    pays = arithmetic.count_ties or (problem.in_index_order and arithmetic.propagate_nan and vectors_along_k)
    return problem.x.dtype if pays else arithmetic.acc


def _triton_type(dtype: torch.dtype) -> tl.dtype:
    return getattr(tl, str(dtype).removeprefix("torch."))


def _offset_type(problem: Problem, choice: tuning.Choice) -> tl.dtype:
    """Masked elements form offsets too, so every dimension is taken to reach one step past its end."""
    sizes = [dim.size + choice.rows.size + 1 for dim in problem.kept]
    sizes += [dim.size + side + 1 for dim, side in zip(problem.reduced, choice.k_tile.step_shape, strict=True)]
    strides = [max(*dim.strides, 1) for dim in problem.kept + problem.reduced]
    last_row = problem.m + choice.rows.size
    last_step = choice.parts * choice.steps_per_part
    return index_type(last_offset(sizes, strides), last_row, last_step)


class ReducePlan:
    """The one or two launches of `reduce`. ``out`` and ``index`` have the result's shape."""

    def __init__(
        self,
        x: TensorView,
        out: TensorView,
        index: TensorView | None,
        options: ReduceOptions,
        beta: float,
        processor: Processor,
        count_ties: bool = False,
    ) -> None:
        dims = options.dims
        indices = index is not None
        config = _parse(options.config)
        length = row_length(x.shape, dims)
        acc = accumulator_dtype(x.dtype, options.op, out.dtype)
        arithmetic = Arithmetic(options.op, acc, options.propagate_nan, length, options.alpha, beta, count_ties)
        out_strides = kept_strides(out, x, dims)
        index_strides = out_strides if index is None else kept_strides(index, x, dims)
        problem = describe_problem(x, dims, out_strides, index_strides, in_index_order=indices)
        choice = tuning.choose(problem, options.method, config, acc.itemsize, processor)

        self.problem = problem
        self.choice = choice
        self.index_dtype = index_dtype(length)
        self.workspace: WorkspaceLayout | None = None
        self._second: KernelCall | None = None
        self._acc = acc
        self._shape = tuple(out.shape)
        self._dtype = out.dtype
        self._is_atomic = choice.method == "atomic"
        self._has_indices = indices

        # Atomics can add straight into the result if each part can finish its own sum: a scale can, and a root cannot.
        adds_into_out = choice.method == "atomic" and out.dtype == acc and not beta and options.op != "norm2"
        if choice.method in ("threadwise", "blockwise") or adds_into_out:
            self._first = KernelCall(problem, choice, arithmetic, processor, is_first=True, is_last=True)
        else:
            kept_shape = result_shape(x.shape, dims, keepdim=False)
            columns = 1 if choice.method == "atomic" else choice.parts
            self.workspace = workspace_layout(kept_shape, columns, acc, length, indices)
            into_workspace = _problem_into_workspace(x, dims, columns, in_index_order=indices)
            self._first = _first_call(into_workspace, choice.method, choice.parts, config, arithmetic, processor)
            self._partials_shape = (*kept_shape, columns)
            partials = contiguous_view(self._partials_shape, acc, x.device)
            from_workspace = _problem_from_workspace(partials, out_strides, index_strides)
            self._second = _second_call(from_workspace, None, arithmetic, processor, early_launch="wait")
        self.check_cpu_time = self._first.check_cpu_time  # a second call has far less to do

    def run(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """Reduce into new values and indices. For a plan from `plan_reduce`, whose results are contiguous."""
        self.check_cpu_time()
        values = x.new_empty(size=self._shape, dtype=self._dtype)
        index = x.new_empty(size=self._shape, dtype=self.index_dtype) if self._has_indices else None
        self.launch(x, values, index)
        return values, index

    def run_into(self, x: Tensor, out: Tensor, index: Tensor | None) -> None:
        self.check_cpu_time()
        self.launch(x, out, index)

    def launch(self, x: Tensor, out: Tensor, index: Tensor | None, total: Tensor | None = None) -> None:
        """``total`` is laid out like ``out``. The kernel is compiled with it or without, so pass it always or never."""
        if self._second is None:
            if self._is_atomic:
                out.zero_()
            self._first.launch(x, None, out, index, total)
            return
        partials = x.new_empty(size=self._partials_shape, dtype=self._acc)
        carried = x.new_empty(size=self._partials_shape, dtype=self.index_dtype) if self._has_indices else None
        if self._is_atomic:
            partials.zero_()
        self._first.launch(x, None, partials, carried, None)
        self._second.launch(partials, carried, out, index, total)


@cached_plan
def plan_reduce(
    x: TensorView, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None, processor: Processor
) -> ReducePlan:
    """Check the request, and plan a reduction into new tensors."""
    length = row_length(x.shape, options.dims)
    dtype = checked_result_dtype(x.dtype, length, options, indices, out_dtype)
    shape = result_shape(x.shape, options.dims, options.keepdim)
    out = contiguous_view(shape, dtype, x.device)
    index = contiguous_view(shape, index_dtype(length), x.device) if indices else None
    return ReducePlan(x, out, index, options, 0.0, processor)


@cached_plan
def plan_reduce_out(
    x: TensorView, out: TensorView, index: TensorView | None, options: ReduceOptions, beta: float, processor: Processor
) -> ReducePlan:
    """Plan a reduction into the caller's tensors, which have been checked."""
    return ReducePlan(x, out, index, options, beta, processor)


class SavingPlan:
    """A reduction into new tensors whose launches also store what the backward pass needs, so that it reads x once."""

    def __init__(
        self, x: TensorView, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None, processor: Processor
    ) -> None:
        self._tensors = saved_results(x.shape, x.dtype, options, indices, out_dtype)
        values, index, _ = (contiguous_view(shape, dtype, x.device) for shape, dtype in self._tensors)
        self._has_index = options.op in INDEXED
        self._has_total = has_total(options.op, indices)
        count_ties = self._has_index and not indices
        self._plan = ReducePlan(x, values, index if self._has_index else None, options, 0.0, processor, count_ties)

    def run(self, x: Tensor) -> SavedResults:
        self._plan.check_cpu_time()
        values, index, total = [x.new_empty(size=shape, dtype=dtype) for shape, dtype in self._tensors]
        self._plan.launch(x, values, index if self._has_index else None, total if self._has_total else None)
        return SavedResults(values, index, total)


plan_saving = cached_plan(SavingPlan)


def has_total(op: str | Reduction, indices: bool) -> bool:
    """Whether the derivative depends on the result. With indices, the gradient goes to the index alone."""
    return op == "norm2" or (op in INDEXED and not indices)


def saved_results(
    x_shape: Sequence[int], x_dtype: torch.dtype, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None
) -> list[tuple[tuple[int, ...], torch.dtype]]:
    """Check the request, and return the shape and the type of each tensor of `SavedResults`."""
    op = options.op
    length = row_length(x_shape, options.dims)
    dtype = checked_result_dtype(x_dtype, length, options, indices, out_dtype)
    shape = result_shape(x_shape, options.dims, options.keepdim)
    total_dtype = x_dtype if op in INDEXED else accumulator_dtype(x_dtype, op, dtype)  # x's type holds an extreme
    return [
        (shape, dtype),
        (shape if op in INDEXED else (0,), index_dtype(length)),
        (shape if has_total(op, indices) else (0,), total_dtype),
    ]


class FirstCallPlan(NamedTuple):
    call: KernelCall
    layout: WorkspaceLayout
    acc: torch.dtype

    def run(self, x: Tensor, workspace: Tensor) -> None:
        values, indices = workspace_views(workspace, self.layout, self.acc)
        self.call.run(x, None, values, indices)


@cached_plan
def plan_first_call(
    x: TensorView, workspace: TensorView, options: FirstCallOptions, processor: Processor
) -> FirstCallPlan:
    """The first call on its own. ``workspace`` is only part of the key: the kernel is compiled for its alignment."""
    config = ReduceConfig.from_type_string(options.config)
    length = row_length(x.shape, options.dims)
    parts, _ = config.split(length)
    arithmetic = Arithmetic(options.op, options.acc, options.propagate_nan, length)
    # Even without indices K is walked in index order, so that each part holds the elements that it holds in CK.
    problem = _problem_into_workspace(x, options.dims, parts, in_index_order=True)
    call = _first_call(problem, "two_call", parts, config, arithmetic, processor)
    kept_shape = result_shape(x.shape, options.dims, keepdim=False)
    layout = workspace_layout(kept_shape, parts, options.acc, length, options.indices)
    return FirstCallPlan(call, layout, options.acc)


@cached_plan
def plan_second_call(
    partials: TensorView, out: TensorView, index: TensorView | None, options: SecondCallOptions, processor: Processor
) -> KernelCall:
    """The second call on its own. ``partials`` is [the result's shape..., parts].

    Their indices need no place in the key. They start a multiple of 64 bytes after the values, so they are aligned as
    those are, and their type follows from the length.
    """
    arithmetic = Arithmetic(options.op, options.acc, options.propagate_nan, options.length, options.alpha, options.beta)
    index_strides = out.strides if index is None else index.strides
    problem = _problem_from_workspace(partials, out.strides, index_strides)
    return _second_call(problem, _parse(options.config), arithmetic, processor, early_launch=None)


def _first_call(
    problem: Problem, method: str, parts: int, config: ReduceConfig | None, arithmetic: Arithmetic, processor: Processor
) -> KernelCall:
    choice = tuning.choose(problem, method, config, arithmetic.acc.itemsize, processor, parts)
    return KernelCall(problem, choice, arithmetic, processor, is_first=True, is_last=False, early_launch="signal")


def _second_call(
    problem: Problem,
    config: ReduceConfig | None,
    arithmetic: Arithmetic,
    processor: Processor,
    early_launch: str | None,
) -> KernelCall:
    choice = tuning.choose(problem, "blockwise", config, arithmetic.acc.itemsize, processor)
    return KernelCall(problem, choice, arithmetic, processor, is_first=False, is_last=True, early_launch=early_launch)


def _problem_into_workspace(x: TensorView, dims: Sequence[int], columns: int, in_index_order: bool) -> Problem:
    """What a first call does: its result is a workspace of [the kept dimensions..., columns]."""
    kept_shape = result_shape(x.shape, dims, keepdim=False)
    row_strides = [columns * stride for stride in packed_strides(kept_shape)]
    return describe_problem(x, dims, row_strides, row_strides, in_index_order)


def _problem_from_workspace(partials: TensorView, out_strides: Sequence[int], index_strides: Sequence[int]) -> Problem:
    """What a second call does: it reduces the last dimension of the partial results."""
    last_dim = len(partials.shape) - 1
    return describe_problem(partials, [last_dim], out_strides, index_strides, in_index_order=False)


def checked_result_dtype(
    x_dtype: torch.dtype, length: int, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None
) -> torch.dtype:
    """Check a request for new results from rows of ``length``, and return the type of the values."""
    dtype = result_dtype(x_dtype, options.op, out_dtype)
    check_request(options.op, length, indices, options.method)
    check_scaling(options.alpha, 0.0, indices, dtype)
    return dtype


def kept_strides(result: TensorView, x: TensorView, dims: Sequence[int]) -> tuple[int, ...]:
    """The strides of a result, without those of the dimensions of size 1 that ``keepdim`` leaves."""
    if len(result.shape) < len(x.shape):
        return result.strides
    return tuple(stride for d, stride in enumerate(result.strides) if d not in dims)


def _parse(type_string: str | None) -> ReduceConfig | None:
    return ReduceConfig.from_type_string(type_string) if type_string else None
