"""The reduction, its gradient and its two separate calls, as ``torch.library`` operators.

Two operators reduce into new tensors. ``ckbook::reduce`` returns only the results, so its backward pass has to reduce x
again. ``ckbook::reduce_saving`` also returns what the backward pass needs, and is the one that autograd records.
"""

import torch
from torch import Tensor

from ckbook.layout.ck_models.reduction.problem import INDEXED
from ckbook.runtime.devices import processor

from ..dispatch import recording
from ..planning import check_apart, optional_view, view_of
from ..registration import Context, Gradients, register, register_in_place
from .gradient_plan import GradientOptions, plan_gradient
from .operations import check_request, check_scaling, index_dtype, result_dtype
from .plan import (
    FirstCallOptions,
    ReduceOptions,
    Results,
    SavedResults,
    SecondCallOptions,
    checked_result_dtype,
    has_total,
    plan_first_call,
    plan_reduce,
    plan_reduce_out,
    plan_saving,
    plan_second_call,
    saved_results,
)
from .problem import result_shape, row_length
from .workspace import workspace_layout, workspace_views


def reduce(x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None) -> Results:
    """Reduce into new tensors. Only a call that autograd records pays for what the backward pass needs."""
    if not recording(x):
        return plain_reduce(x, options, indices, out_dtype)
    saved = reduce_saving(x, options, indices, out_dtype)
    return Results(saved.values, saved.indices)


# Into new tensors


def run_reduce(x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None) -> Results:
    plan = plan_reduce(view_of(x), options, indices, out_dtype, processor(x.device))
    values, index = plan.run(x)
    return Results(values, x.new_empty(0, dtype=plan.index_dtype) if index is None else index)


def fake_reduce(x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None) -> Results:
    length = row_length(x.shape, options.dims)
    dtype = checked_result_dtype(x.dtype, length, options, indices, out_dtype)
    shape = result_shape(x.shape, options.dims, options.keepdim)
    index_shape = shape if indices else (0,)
    return Results(x.new_empty(shape, dtype=dtype), x.new_empty(index_shape, dtype=index_dtype(length)))


def save_reduce(
    ctx: Context, results: Results, x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None
) -> None:
    ctx.options = options
    ctx.save_for_backward(x, results.indices if indices else None)


def backward_reduce(ctx: Context, grad: Tensor, _grad_of_indices: Tensor) -> Gradients:
    x, index = ctx.saved_tensors
    return {"x": reduce_grad(grad, x, index, _gradient_options(ctx.options))}


plain_reduce = register("reduce", run_reduce, fake=fake_reduce, save=save_reduce, backward=backward_reduce)


def run_reduce_grad(grad: Tensor, x: Tensor, index: Tensor | None, options: GradientOptions) -> Tensor:
    """The gradient of `plain_reduce`. That saves only x and the indices, so the rest is reduced again."""
    total = None
    if has_total(options.op, indices=index is not None):
        again = ReduceOptions(options.op, options.dims, options.propagate_nan)
        _, count, total = run_reduce_saving(x, again, False, grad.dtype)
        index = count if options.op in INDEXED else None
    return _gradient(grad, x, index, total, options, like_x=False)


def fake_reduce_grad(grad: Tensor, x: Tensor, index: Tensor | None, options: GradientOptions) -> Tensor:
    return x.new_empty(x.shape)


reduce_grad = register("reduce_grad", run_reduce_grad, fake=fake_reduce_grad)

# Into new tensors, with what the backward pass needs


def run_reduce_saving(x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None) -> SavedResults:
    return plan_saving(view_of(x), options, indices, out_dtype, processor(x.device)).run(x)


def fake_reduce_saving(x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None) -> SavedResults:
    tensors = saved_results(x.shape, x.dtype, options, indices, out_dtype)
    return SavedResults(*[x.new_empty(shape, dtype=dtype) for shape, dtype in tensors])


def save_reduce_saving(
    ctx: Context, results: SavedResults, x: Tensor, options: ReduceOptions, indices: bool, out_dtype: torch.dtype | None
) -> None:
    ctx.options = options
    ctx.mark_non_differentiable(results.total)
    ctx.set_materialize_grads(False)  # or autograd would launch a kernel to fill each unused gradient with zeros
    index = results.indices if options.op in INDEXED else None
    total = results.total if has_total(options.op, indices) else None
    ctx.save_for_backward(x, index, total)


def backward_reduce_saving(ctx: Context, grad: Tensor | None, *_unused: Tensor | None) -> Gradients:
    if grad is None:
        return {}
    x, index, total = ctx.saved_tensors
    return {"x": reduce_saving_grad(grad, x, index, total, _gradient_options(ctx.options))}


reduce_saving = register(
    "reduce_saving",
    run_reduce_saving,
    fake=fake_reduce_saving,
    save=save_reduce_saving,
    backward=backward_reduce_saving,
)


def run_reduce_saving_grad(
    grad: Tensor, x: Tensor, index: Tensor | None, total: Tensor | None, options: GradientOptions
) -> Tensor:
    """dx is in the memory order of x. So loads and stores are both coalesced, and autograd need not copy it."""
    return _gradient(grad, x, index, total, options, like_x=True)


def fake_reduce_saving_grad(
    grad: Tensor, x: Tensor, index: Tensor | None, total: Tensor | None, options: GradientOptions
) -> Tensor:
    return torch.empty_like(x)


reduce_saving_grad = register("reduce_saving_grad", run_reduce_saving_grad, fake=fake_reduce_saving_grad)


def _gradient_options(options: ReduceOptions) -> GradientOptions:
    if not isinstance(options.op, str):
        raise ValueError("reduce has no gradient for your own reduction; use a named one, or detach x")
    return GradientOptions(options.op, options.dims, options.propagate_nan, options.alpha)


def _gradient(
    grad: Tensor, x: Tensor, index: Tensor | None, total: Tensor | None, options: GradientOptions, like_x: bool
) -> Tensor:
    if x.numel() == 0:
        return torch.empty_like(x) if like_x else x.new_empty(x.shape)
    views = view_of(grad), view_of(x), optional_view(index), optional_view(total)
    return plan_gradient(*views, options, like_x, processor(x.device)).run(grad, x, index, total)


# Into the caller's tensors


def run_reduce_out(out: Tensor, index: Tensor | None, beta: float, x: Tensor, options: ReduceOptions) -> None:
    check_reduce_out(out, index, beta, x, options)
    check_apart(out, x=x, indices=index)
    if index is not None:
        check_apart(index, x=x)
        torch.autograd.graph.increment_version(index)
    plan = plan_reduce_out(view_of(x), view_of(out), optional_view(index), options, beta, processor(x.device))
    plan.run_into(x, out, index)


def check_reduce_out(out: Tensor, index: Tensor | None, beta: float, x: Tensor, options: ReduceOptions) -> None:
    length = row_length(x.shape, options.dims)
    indices = index is not None
    check_request(options.op, length, indices, options.method)
    check_scaling(options.alpha, beta, indices, result_dtype(x.dtype, options.op, out.dtype))
    check_results(out, index, result_shape(x.shape, options.dims, options.keepdim), length, x.device)


def check_results(out: Tensor, index: Tensor | None, shape: tuple[int, ...], length: int, device: torch.device) -> None:
    """Raise unless the tensors can take a result of ``shape``, from rows of ``length`` elements on ``device``."""
    for name, tensor in (("out", out), ("the indices' out", index)):
        if tensor is None:
            continue
        if tensor.device != device:
            raise ValueError(f"the input is on {device} but {name} is on {tensor.device}; move them to one device")
        if tensor.shape != shape:
            raise ValueError(f"{name} must have shape {[*shape]}, not {[*tensor.shape]}")
    if index is not None and index.dtype not in (index_dtype(length), torch.int64):
        raise TypeError(f"the indices' out must be {index_dtype(length)} or torch.int64, not {index.dtype}")


reduce_out = register_in_place("reduce_out", run_reduce_out, check=check_reduce_out, also_writes="index")

# The two calls on their own. `api` has checked their arguments.


def run_first_call(out: Tensor, x: Tensor, options: FirstCallOptions) -> None:
    """``out`` is the workspace, as bytes."""
    plan_first_call(view_of(x), view_of(out), options, processor(x.device)).run(x, out)


def run_second_call(out: Tensor, index: Tensor | None, workspace: Tensor, options: SecondCallOptions) -> None:
    check_apart(out, workspace=workspace, indices=index)
    if index is not None:
        check_apart(index, workspace=workspace)
    layout = workspace_layout(out.shape, options.parts, options.acc, options.length, indices=index is not None)
    values, carried = workspace_views(workspace, layout, options.acc)
    partials = values.view(*out.shape, options.parts)
    plan = plan_second_call(view_of(partials), view_of(out), optional_view(index), options, processor(out.device))
    plan.run(partials, carried, out, index)


first_call = register_in_place("reduce_first_call", run_first_call, check=lambda out, x, options: None)
second_call = register_in_place(
    "reduce_second_call", run_second_call, check=lambda out, index, workspace, options: None, also_writes="index"
)
