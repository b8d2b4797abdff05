"""Gradients, and `reduce` as an operator of PyTorch."""

import contextlib
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbook.kernels import Reduction, reduce, reduce_first_call, reduce_reference, reduce_second_call
from ckbook.kernels.reduction.operations import add
from ckbook.runtime import trace
from ckbook.runtime.interpreter import running

from .checks import EXTREMES, METHODS, OPS, planned_for_a_gpu, problems


def gradients(x, *calls):
    results = [call(x) for call in calls]
    weights = torch.randn(results[0].shape, device=x.device).to(x.dtype)
    return [torch.autograd.grad(result, x, weights.to(result.dtype))[0] for result in results]


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("op", OPS)
def test_gradients_with_ties_and_zeros(device, op, keepdim):
    x = torch.randint(1, 4, (4, 6, 3), device=device) * torch.randn(4, 6, 3, device=device).sign()
    x[0, 0, 0] = x[:2, 1, 1] = x[:, 2] = 0  # one zero, two, and nothing else
    found, expected = gradients(
        x.transpose(0, 2).requires_grad_(),
        lambda x: reduce(x, op, (0, 2), keepdim=keepdim, alpha=-2),
        lambda x: -2 * reduce_reference(x, op, (0, 2), keepdim=keepdim),
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("op", EXTREMES)
def test_with_indices_the_gradient_goes_to_the_index_alone(device, op):
    x = torch.randint(-3, 4, (5, 4, 6), device=device).bfloat16().requires_grad_()

    def in_pytorch(x):
        rows = x.transpose(0, 1).flatten(1)
        return rows.min(1).values if op == "min" else (rows.abs() if op == "absmax" else rows).max(1).values

    assert torch.equal(*gradients(x, lambda x: reduce(x, op, (0, 2), indices=True)[0], in_pytorch))


@settings(max_examples=25)
@given(problems(rank=4))
def test_the_gradient_for_any_dimensions_and_strides(problem):
    make, dims = problem
    x = make("cpu").requires_grad_()
    calls = (lambda x, f=f: f(x, "max", dims) for f in (reduce, reduce_reference))
    torch.testing.assert_close(*gradients(x, *calls))


@pytest.mark.parametrize("op", ["sum", "norm2", "absmax"])
@settings(max_examples=12)
@given(problem=problems(rank=5, most=3000), method=st.sampled_from(METHODS))
def test_the_gradient_with_a_gpus_tiles(op, problem, method):
    make, dims = problem
    x = make("cpu").requires_grad_()
    with planned_for_a_gpu():
        found, expected = gradients(
            x, lambda x: reduce(x, op, dims, method=method), lambda x: reduce_reference(x, op, dims)
        )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((9001,), [0]),
        ((701, 7), [1]),
        ((1501, 3), [1]),
        ((11, 13, 37), [0, 2]),
        ((301, 31), [0]),
        ((3, 7, 301), [0, 1]),
        ((3, 40, 67), [1]),
    ],
)
def test_the_gradient_where_vectors_straddle_odd_lines(device, shape, dims):
    x = torch.randn(shape, device=device).bfloat16().requires_grad_()
    kept = [d for d in range(x.dim()) if d not in dims]
    with planned_for_a_gpu() if device == "cpu" else contextlib.nullcontext():
        norms = gradients(x, lambda x: reduce(x, "norm2", dims), lambda x: reduce_reference(x, "norm2", dims))
        maxima = gradients(
            x,
            lambda x: reduce(x, "max", dims, indices=True)[0],
            lambda x: x.permute(kept + dims).flatten(len(kept)).max(-1).values,
        )
    torch.testing.assert_close(*norms)
    assert torch.equal(*maxima)


@pytest.mark.parametrize("propagate_nan", [True, False])
@pytest.mark.parametrize(("method", "dim"), [("blockwise", 0), ("two_call", 1)])
def test_ties_are_counted_across_steps_and_parts(device, method, dim, propagate_nan):
    """The rows have an odd length, so their padding ties with a maximum of -inf."""
    rows = torch.randint(-9, 0, (5, 5001)).float()
    rows[0, [7, 2500, 5000]] = torch.tensor([0.0, -0.0, 0.0])
    rows[1, -1] = 3  # many ties are counted before it beats them
    rows[2] = -torch.inf
    rows[3, [1, 4000]] = torch.nan
    rows[4] = torch.nan
    is_extreme = rows == rows.where(~rows.isnan(), -torch.inf).amax(1, keepdim=True)
    if propagate_nan:
        is_extreme[3:] = rows[3:].isnan()
    expected = is_extreme / is_extreme.sum(1, keepdim=True).clamp(min=1)

    x = rows.movedim(1, dim).contiguous().to(device, torch.bfloat16).requires_grad_()
    with planned_for_a_gpu() if device == "cpu" else contextlib.nullcontext():
        reduce(x, "max", dim, method=method, propagate_nan=propagate_nan).sum().backward()
    torch.testing.assert_close(x.grad.movedim(dim, 1).cpu(), expected.bfloat16(), rtol=2**-7, atol=0)


@pytest.mark.parametrize("op", ["norm2", "max"])
def test_the_gradient_does_not_depend_on_the_rounded_result(device, op):
    x = torch.randn(3, 50, device=device, requires_grad=True)
    result = reduce(x, op, 1, alpha=3, out_dtype=torch.bfloat16)
    result += 1  # nor does it need the result to stay as it was
    (expected,) = torch.autograd.grad(3 * reduce_reference(x, op, 1).sum(), x)
    torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], expected)


@pytest.mark.parametrize("op", ["sum", "norm1"])
def test_the_gradient_reads_nothing_outside_an_expanded_x(op):
    x = torch.ones((), requires_grad=True).expand(3, 7)
    with mock.patch.object(
        running, "interpret", lambda kernel, grid, args, kwargs: trace(kernel, grid, *args, **kwargs)
    ):
        (dx,) = torch.autograd.grad(reduce(x, op, 1).sum(), x)
    assert torch.equal(dx, torch.ones(3, 7))


def test_the_gradient_is_in_the_memory_order_of_x():
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last).requires_grad_()
    (dx,) = gradients(x, lambda x: reduce(x, "norm2", (0, 2, 3)))
    assert dx.stride() == x.stride()


@pytest.mark.parametrize(("op", "indices"), [("norm2", False), ("min", False), ("max", True), ("prod", False)])
def test_the_operator_that_saves_only_x_has_the_same_gradient(device, op, indices):
    x = torch.randint(-2, 3, (4, 6, 3), device=device).float().transpose(0, 1).requires_grad_()
    found, expected = gradients(
        x,
        lambda x: torch.ops.ckbook.reduce(x, op, [0, 2], True, 2.0, "auto", None, True, indices, None)[0],
        lambda x: torch.ops.ckbook.reduce_saving(x, op, [0, 2], True, 2.0, "auto", None, True, indices, None)[0],
    )
    assert torch.equal(found, expected)


def test_the_gradients_operator_checks_what_was_saved():
    grad, x = torch.ones(3), torch.ones(3, 4)
    how = "norm2", [1], True, 1.0
    with pytest.raises(ValueError, match=r"the result's shape, \[3\], not \[2\]"):
        torch.ops.ckbook.reduce_saving_grad(grad, x, None, torch.ones(2), *how)
    with pytest.raises(ValueError, match="must stay contiguous"):
        torch.ops.ckbook.reduce_saving_grad(grad, x, None, x[:, 0], *how)


def test_a_skipped_nan_gets_no_gradient():
    x = torch.tensor([torch.nan, 2, 1], requires_grad=True)
    reduce(x, "max", propagate_nan=False).backward()
    assert x.grad.tolist() == [0, 1, 0]


def test_what_has_no_gradient_says_so():
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(ValueError, match="no gradient for your own reduction"):
        reduce(x, Reduction(add, 0)).backward()
    with pytest.raises(ValueError, match="no part in autograd"):
        reduce(x, "sum", out=torch.empty(()))
    with pytest.raises(ValueError, match="method='two_call'"):
        reduce_first_call(x, "sum")


def test_opcheck(device):
    x = torch.randn(3, 5, 4, device=device, requires_grad=True)
    for op, indices in (("norm2", False), ("max", True)):
        torch.library.opcheck(torch.ops.ckbook.reduce, (x, op, [0, 2], True, 1.0, "auto", None, False, indices, None))
    strided = x.detach().transpose(0, 2)[::2].requires_grad_()
    torch.library.opcheck(
        torch.ops.ckbook.reduce_saving, (strided, "max", [1], True, 1.0, "auto", None, False, False, None)
    )
    how = x.detach(), "sum", [0, 2], True, 1.0, "two_call", None, False
    torch.library.opcheck(torch.ops.ckbook.reduce_out, (torch.ones(5, device=device), None, 2.0, *how))


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_without_a_break(device, dynamic):
    def model(x):
        values, index = reduce(x, "max", (0, -1), indices=True)
        out = reduce(x.detach(), "sum", [0, 2], beta=1, out=torch.ones_like(values))
        return values * reduce(x, "norm2") + index + out

    x = torch.randn(3, 5, 4, device=device, requires_grad=True)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    assert torch.equal(compiled(x), model(x))
    assert torch.equal(*gradients(x, compiled, model))


def test_the_two_calls_compile_without_a_break():
    def model(x):
        return reduce_second_call(reduce_first_call(x, "norm2", 1))

    x = torch.randn(3, 5000)
    torch.testing.assert_close(torch.compile(model, fullgraph=True, backend="aot_eager")(x), x.norm(dim=1))
