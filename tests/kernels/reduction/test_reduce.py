"""`reduce` against NumPy, PyTorch and results worked out on paper."""

import contextlib
import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbook import runtime
from ckbook.kernels import (
    Explanation,
    ReduceConfig,
    Reduction,
    explain_reduce,
    reduce,
    reduce_first_call,
    reduce_reference,
    reduce_second_call,
)
from ckbook.kernels.reduction import teaching

from .checks import EPS, EXTREMES, METHODS, OPS, assert_reduces, planned_for_a_gpu, problems, rows_of

NAN, INF = math.nan, math.inf
SMALL_TILE = ReduceConfig(32, 2, 16, 1, 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("op", OPS)
def test_every_operation_and_method(device, op, method):
    x = torch.randn(5, 67, 3, device=device)
    x = x.sign() + x / 20 if op == "prod" else x
    assert_reduces(x, op, (0, 1), method=method)
    assert_reduces(x, op, (1, 2), method=method, config=None if method == "threadwise" else SMALL_TILE)


@pytest.mark.parametrize("dtype", EPS)
def test_floating_types(device, dtype):
    x = torch.randn(7, 300, device=device).to(dtype)
    for op in ("mean", "absmax", "norm2"):
        assert_reduces(x, op, [1])
        assert reduce(x, op).dtype == dtype


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("op", ["sum", "max"])
@settings(max_examples=25)
@given(problems(), st.sampled_from(["auto", *METHODS]))
def test_any_dimensions_and_strides(where, op, problem, method):
    make, dims = problem
    assert_reduces(make(where), op, dims, method=method)


@pytest.mark.parametrize("op", ["sum", "min"])
@settings(max_examples=40)
@given(problems((1, 2, 3, 8, 9, 31, 70, 301), rank=4), st.sampled_from(["auto", "two_call"]))
def test_a_gpus_tiles(op, problem, method):
    make, dims = problem
    with planned_for_a_gpu():
        assert_reduces(make("cpu"), op, dims, method=method)


@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ((70001,), [0]),
        ((5, 9001), [1]),
        ((3303, 31), [0]),
        ((803, 131), [0]),
        ((3, 5, 2501), [0, 2]),
        ((2, 801, 33), [1]),
        ((300, 31), [1]),
        ((4096, 32), [0]),
        ((9, 9, 19, 33), [0, 2]),
    ],
)
def test_a_gpus_tiles_on_long_odd_rows(shape, dims):
    x = torch.randint(-200, -3, (math.prod(shape) + 16,)).bfloat16()
    x[:8] = x[-8:] = NAN
    with planned_for_a_gpu():
        for op in ("sum", "max"):
            assert_reduces(x[8:-8].view(shape), op, dims)


@pytest.mark.parametrize("op", EXTREMES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_indices_of_special_values_in_16_bits(device, dtype, op):
    """Rows with vector loads keep their running results in x's type. Each pair of places is one thread's."""
    x = torch.zeros(5, 8192, dtype=dtype)
    x[0, 0] = -0.0
    x[1, [8, 4104]] = NAN
    x[2, [8, 4104]], x[2, [9, 4105]] = torch.inf, -torch.inf
    subnormal = torch.finfo(dtype).tiny / 4
    x[3, [8, 4104]], x[3, [9, 4105]] = -subnormal, subnormal
    x[4] = -torch.inf
    with planned_for_a_gpu() if device == "cpu" else contextlib.nullcontext():
        assert_reduces(x.to(device), op, [1])


def test_dims_in_every_form():
    x = torch.randn(2, 3, 4)
    for dims in ([2, 0], (-1, 0), {0, 2}, np.array([0, -1]), range(0, 3, 2), torch.tensor([2, -3])):
        torch.testing.assert_close(reduce(x, "sum", dims, keepdim=True), x.sum((0, 2), keepdim=True))
    torch.testing.assert_close(reduce(x, "sum", np.int64(-2)), x.sum(1))
    torch.testing.assert_close(reduce(x, "sum"), x.sum())
    assert torch.equal(reduce(x, "norm1", []), x.abs())
    assert reduce(torch.tensor(-3.0), "absmax", 0, indices=True) == (3, 0)


def test_an_index_is_logical_whatever_the_memory_order(device):
    x = torch.zeros(4, 3, 2, device=device).permute(2, 1, 0)
    x[1, :, 0] = x[0, :, 3] = 1  # the first is earlier in memory, the second in logical order
    assert reduce(x, "max", (2, 0), indices=True)[1].tolist() == [3, 3, 3]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("row", "propagated", "skipped"),
    [
        ([NAN, INF], (NAN, 0), (INF, 1)),
        ([NAN, 6, 8], (NAN, 0), (8, 2)),
        ([NAN] * 5, (NAN, 0), (-INF, 0)),
        ([-INF] * 5, (-INF, 0), (-INF, 0)),
        ([1, INF, INF, 0], (INF, 1), (INF, 1)),
        ([5, 1, NAN, 9, NAN], (NAN, 2), (9, 3)),
        ([NAN, NAN, NAN, -INF, -INF], (NAN, 0), (-INF, 3)),
        ([-0.0, 0.0, -1], (0, 0), (0, 0)),
    ],
)
def test_nan_infinities_and_ties(device, method, row, propagated, skipped):
    x, config = torch.tensor(row, device=device), ReduceConfig(1, 1, 1, 1, 2)
    for op, sign in (("max", 1), ("min", -1)):
        for propagate_nan, (value, index) in ((True, propagated), (False, skipped)):
            options = {"method": method, "config": config, "propagate_nan": propagate_nan}
            found = *reduce(sign * x, op, indices=True, **options), reduce(sign * x, op, **options)
            np.testing.assert_equal(
                [part.item() + 0 for part in found], [sign * value + 0.0, index, sign * value + 0.0]
            )


@pytest.mark.parametrize("propagate_nan", [True, False])
@pytest.mark.parametrize("op", OPS)
def test_the_reference_agrees_with_numpy_and_the_kernel(op, propagate_nan):
    x = torch.randint(-3, 4, (6, 5, 7), generator=torch.Generator().manual_seed(0)).double()
    options = {"indices": op in EXTREMES, "propagate_nan": propagate_nan, "keepdim": True}
    x[0, 0, 3] = x[:, 1] = x[4, 0, 0] = NAN
    expected = reduce_reference(x, op, (0, 2), **options)
    torch.testing.assert_close(reduce(x, op, (0, 2), **options), expected, equal_nan=True, check_dtype=False)
    if op == "max" and not propagate_nan:
        assert expected[0].flatten()[0] == np.nanmax(rows_of(x, (0, 2))[0])


def test_sums_are_wide(device):
    ones = torch.ones(70_000, device=device, dtype=torch.float16)
    assert reduce(ones, "sum", out_dtype=torch.float32) == 70_000
    assert reduce(ones, "mean") == 1
    assert reduce(300 * ones[:4], "norm2") == 600  # the squares overflow fp16
    assert reduce(torch.tensor([2.0**30, 1], device=device), "sum", out_dtype=torch.float64).item() == 2**30 + 1


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])
def test_integers_are_exact(device, dtype):
    low, high = torch.iinfo(dtype).min // (1 + (dtype == torch.int64)), torch.iinfo(dtype).max
    x = torch.tensor([[low, low + 1, 3], [high - 1, 0, 1], [low, low, low]], dtype=dtype, device=device)
    assert torch.equal(reduce(x, "sum", 1), x.sum(1))
    assert torch.equal(reduce(x[:2], "prod", 1), x[:2].prod(1))
    for op in ("min", "max"):
        values, index = reduce(x, op, 1, indices=True)
        assert values.dtype == dtype
        assert [values.tolist(), index.tolist()] == [t.tolist() for t in getattr(x, op)(1)]
    assert reduce(x, "absmax", 1).tolist() == [max(map(abs, row)) for row in x.tolist()]
    torch.testing.assert_close(reduce(x, "mean", 1), x.double().mean(1).float())


def test_bool(device):
    x = torch.tensor([[False, True, True], [False, False, False]], device=device)
    assert reduce(x, "sum", 1).tolist() == [2, 0]
    assert [part.tolist() for part in reduce(x, "max", 1, indices=True)] == [[True, False], [1, 0]]


@pytest.mark.parametrize("method", [*METHODS, "atomic"])
def test_empty_tensors(device, method):
    assert reduce(torch.empty(0, device=device), "sum", method=method) == 0
    assert reduce(torch.empty(3, 0, device=device), "mean", 1, method=method).isnan().tolist() == [True] * 3
    assert reduce(torch.empty(0, 5, device=device), "norm2", 1, method=method).shape == (0,)
    if method != "atomic":
        assert reduce(torch.empty(2, 0, device=device), "prod", 1, method=method).tolist() == [1, 1]
        assert reduce(torch.empty(0, 5, device=device), "max", 1, indices=True, method=method)[1].shape == (0,)


@pytest.mark.parametrize("shape", [(37, 101, 53), (4, 1048577, 4)])
def test_a_long_middle_dimension(device, shape):
    x = torch.randn(shape, device=device)
    assert torch.equal(reduce(x, "max", 1, indices=True)[1].long(), x.argmax(1))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64])
def test_atomics_start_from_zero_on_every_call(device, dtype):
    x, out = torch.ones(120, dtype=dtype, device=device), torch.full((), 7, dtype=dtype, device=device)
    for _ in range(2):
        assert reduce(x, "sum", out=out, method="atomic", config=SMALL_TILE) == 120


@pytest.mark.parametrize("method", [*METHODS, "atomic"])
@pytest.mark.parametrize("op", ["mean", "norm2"])
def test_alpha_and_beta_write_only_out(device, op, method):
    x, canvas = torch.randn(4, 70, 3, device=device), torch.randn(3, 8, device=device)
    before, result = canvas.clone(), reduce_reference(x, op, 1).float()
    out, config = canvas.T[::2], None if method == "threadwise" else SMALL_TILE
    assert reduce(x, op, 1, alpha=2, beta=-0.5, out=out, method=method, config=config) is out
    torch.testing.assert_close(out, 2 * result - 0.5 * before.T[::2])
    out.fill_(NAN)  # with beta = 0 the old value is not read
    torch.testing.assert_close(reduce(x, op, 1, alpha=3, out=out, method=method, config=config), 3 * result)
    assert torch.equal(canvas[:, 1::2], before[:, 1::2])


def test_alpha_keeps_the_precision_of_fp64(device):
    assert reduce(torch.ones(1, dtype=torch.float64, device=device), "sum", alpha=0.1).item() == 0.1


def test_out_may_be_a_pair(device):
    x = torch.randn(6, 50, device=device)
    pair = torch.empty(6, device=device), torch.empty(6, 2, dtype=torch.int64, device=device)[:, 1]
    for out in (pair, pair[0]):
        values, index = reduce(x, "min", 1, indices=True, alpha=-1, out=out, method="two_call", config=SMALL_TILE)
        assert values is pair[0]
        assert torch.equal(values, -x.amin(1))
        assert torch.equal(index.long(), x.argmin(1))
    assert torch.equal(pair[1], x.argmin(1))


@triton.jit
def _add(a, b):
    return a + b


@triton.jit
def _exp(x):
    return tl.exp(x)


@triton.jit
def _log_mean(total, length):
    return tl.log(total / length)


@triton.jit
def _either(a, b):
    return a | b


@pytest.mark.parametrize("method", METHODS)
def test_own_functions_run_once_each_and_never_on_padding(device, method):
    x, config = torch.randn(3, 77, device=device), None if method == "threadwise" else SMALL_TILE
    found = reduce(x, Reduction(_add, 0, _exp, _log_mean), 1, method=method, config=config)
    torch.testing.assert_close(found, x.logsumexp(1) - math.log(77))
    bits = torch.tensor([1, 4, 1 << 40, 5], device=device)
    assert reduce(bits, Reduction(_either, 0), method=method, config=config) == (1 << 40) + 5


@pytest.mark.parametrize(
    ("shape", "dims", "method"),
    [
        ((32, 1 << 22), 0, "threadwise"),
        ((16384, 8192), 1, "blockwise"),
        ((8, 1 << 24), 1, "two_call"),
        ((1 << 22, 32), 0, "two_call"),
        ((4, 300), 1, "blockwise"),
    ],
)
def test_the_choice_explains_itself(shape, dims, method):
    found = explain_reduce(torch.empty(shape, dtype=torch.bfloat16, device="meta"), "sum", dims, arch="sm90")
    assert isinstance(found, Explanation)
    assert found.method == method
    assert f"{method}, because " in repr(found)
    assert (found.workspace is not None) == (found.parts > 1) == (method == "two_call")


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=3), st.data(), st.sampled_from(["sm90", "gfx942"]))
def test_the_workspace_stays_under_two_percent(shape, data, arch):
    x = torch.empty(shape, dtype=data.draw(st.sampled_from([torch.int8, torch.bfloat16, torch.float64])), device="meta")
    dims = data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1))
    for op in ("sum", "max"):
        workspace = explain_reduce(x, op, dims, indices=op == "max", arch=arch).workspace
        assert workspace is None or workspace.size < 0.02 * x.nbytes


def test_a_config_steers_the_method_and_the_tile():
    text = ReduceConfig(256, 4, 64, 1, 2, kind="first_call").type_string
    x = torch.randn(8, 1000)
    found = explain_reduce(x, "sum", 1, config=text)
    assert (found.method, found.tile, found.parts) == ("two_call", (4, 128), 8)
    assert_reduces(x, "sum", [1], config=text)


X = torch.zeros(3, 4)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: reduce(X, "median"), "unknown operation 'median'"),
        (lambda: reduce(X, max), "op must be a name"),
        (lambda: reduce(X.numpy(), "sum"), "torch.Tensor"),
        (lambda: reduce(X.to(torch.complex64), "sum"), "complex64"),
        (lambda: reduce(X, "sum", 2), "between -2 and 1"),
        (lambda: reduce(X, "sum", (1, -1)), "twice"),
        (lambda: reduce(X, "sum", 0.5), "dims"),
        (lambda: reduce(X, "sum", True), "dims"),
        (lambda: reduce(X, "sum", indices=True), "only min, max and absmax"),
        (lambda: reduce(X, "sum", keepdim="no"), "True or False"),
        (lambda: reduce(X[:, :0], "max", 1), "size 0"),
        (lambda: reduce(X, "max", method="atomic"), "atomic method adds"),
        (lambda: reduce(X, "sum", method="fast"), "unknown method"),
        (lambda: reduce(X, "sum", beta=1), "needs out="),
        (lambda: reduce(X, "max", 1, indices=True, beta=1, out=torch.zeros(3)), "beta must be 0 with indices"),
        (lambda: reduce(X, "sum", 1, out=torch.zeros(4)), r"shape \[3\]"),
        (lambda: reduce(X, "sum", 1, out=X[:, 0]), "overlaps x"),
        (lambda: reduce(X, "sum", 1, out=torch.zeros(1).expand(3)), "share memory"),
        (lambda: reduce(X, "sum", out_dtype=torch.int32), "cut off the fractions"),
        (lambda: reduce(X.long(), "sum", alpha=0.5), "must be whole"),
        (lambda: reduce(X, "sum", config="fast"), "one type string"),
        (lambda: reduce(X, "sum", method="threadwise", config=SMALL_TILE), "k_cluster = 1"),
        (lambda: Reduction(lambda a, b: a + b, 0), "@triton.jit"),
        (lambda: Reduction(_add, 0, on_result=_exp), r"must take \(total, length\)"),
        (lambda: reduce_reference(X, Reduction(_add, 0)), "the named ones are"),
        (lambda: explain_reduce(X.to("meta"), "sum"), "arch='sm90'"),
        (lambda: teaching.row_max(X.T), "contiguous"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_a_cpu_call_that_would_take_minutes_is_refused():
    with pytest.raises(runtime.CpuLimitError):
        reduce(torch.zeros(1).expand(1 << 36), "sum")


def test_the_teaching_kernels(device):
    x = -torch.rand(3, 1000, device=device) - 1
    assert torch.equal(teaching.row_max(x, 128), x.amax(1))
    torch.testing.assert_close(teaching.row_norm(x, 128), x.norm(dim=1))


@pytest.mark.parametrize("factor", [2**53 + 1, -(2**53) - 1, np.int64(2**53 + 1), Fraction(10**20 + 1, 10**20)])
def test_a_factor_that_a_float_would_round_is_refused_for_an_integer_result(factor):
    x, out = torch.ones(1, dtype=torch.int64), torch.ones((), dtype=torch.int64)
    for call in (partial(reduce, x, "sum"), partial(reduce_second_call, reduce_first_call(x, "sum"))):
        for options in ({"alpha": factor}, {"beta": factor, "out": out}):
            with pytest.raises(ValueError, match=r"must be whole, and within 2\^53"):
                call(**options)
        assert call(alpha=2**53).item() == 2**53
        assert call(alpha=factor, out_dtype=torch.float64).item() == float(factor)
    with pytest.raises(ValueError, match="too large for a float"):
        reduce(x, "sum", alpha=10**400)
