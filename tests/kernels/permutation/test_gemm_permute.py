"""`gemm_permute`: its result, put back in C's order, must be the fp64 product."""

import math

import pytest
import torch
import triton
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from ckbook import runtime
from ckbook.kernels import GemmConfig, gemm, gemm_permute
from ckbook.kernels.matmul import plan, reordered_b
from ckbook.kernels.matmul.problem import Destination
from ckbook.kernels.planning import view_of

from ..matmul.checks import CONFIGS, DTYPES, assert_product, random

HEADS = [(0, 2, 1, 3), (0, 2, 3, 1)]


def assert_permuted_product(found, a, b, shape, perm, bias=None, epilogue=None):
    assert found.shape == tuple(shape[axis] for axis in perm)
    c = found.permute(torch.tensor(perm).argsort().tolist()).reshape(*a.shape[:-1], len(b))
    assert_product(c, a, b, bias, epilogue)


def check(m, n, shape, perm, device, k=40, dtype=torch.bfloat16, **options):
    a, b = random(m, k, dtype=dtype, device=device), random(n, k, dtype=dtype, device=device)
    found = gemm_permute(a, b, shape, perm, **options)
    assert found.is_contiguous()
    assert_permuted_product(found, a, b, shape, perm, options.get("bias"), options.get("epilogue"))


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize(
    ("m", "n", "shape", "perm"),
    [
        *((128, 96, (2, 64, 3, 32), perm) for perm in HEADS),  # tiles are boxes of the view
        *((80, 128, (5, 16, 2, 64), perm) for perm in HEADS),  # a tile holds several batches, and the last is moved
        *((72, 120, (3, 24, 3, 40), perm) for perm in HEADS),  # tiles straddle batches and heads
        (77, 30, (7, 11, 3, 2, 5), (2, 0, 4, 1, 3)),
        (72, 40, (72, 40), (1, 0)),
        (70, 36, (36, 70), (1, 0)),  # no dimension ends where a row does
        (70, 32, (35, 8, 8), (2, 0, 1)),  # a row ends inside a dimension
    ],
)
def test_every_kernel_stores_every_kind_of_view(device, config, m, n, shape, perm):
    check(m, n, shape, perm, device, config=CONFIGS[config], bias=random(n, device=device), epilogue="relu")


@pytest.mark.parametrize("config", ["pointer split", "descriptor", "descriptor swapped", "descriptor two blocks"])
@pytest.mark.parametrize(
    ("shape", "perm"),
    [
        ((40, 8, 10), (0, 2, 1)),  # a tile of B is a box, and the last one is cut off
        ((40, 6, 12), (0, 2, 1)),  # it is no box
        ((40, 2, 16, 2), (1, 0, 3, 2)),  # pairs are taken apart
    ],
)
def test_a_permutation_within_a_row(device, config, shape, perm):
    n = math.prod(shape[1:])
    check(40, n, shape, perm, device, config=CONFIGS[config], bias=random(2 * n, device=device)[::2])


@pytest.mark.parametrize("transposed", [False, True])
def test_a_copy_of_b_in_the_order_of_the_result(monkeypatch, transposed):
    a, bias = random(9, 24), random(30)
    b = random(24, 30).T if transposed else random(30, 24)
    monkeypatch.setattr(reordered_b, "_LEAST_ROWS", 1)
    monkeypatch.setattr(plan, "_may_copy", lambda options, processor: True)
    plan.plan_gemm.cache_clear()
    try:
        found = gemm_permute(a, b, (9, 6, 5), (0, 2, 1), bias=bias)
    finally:
        plan.plan_gemm.cache_clear()
    assert_permuted_product(found, a, b, (9, 6, 5), (0, 2, 1), bias)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@settings(max_examples=30)
@given(st.lists(st.sampled_from([1, 2, 3, 4, 7, 8, 16]), min_size=2, max_size=5), st.data())
def test_any_view(where, shape, data):
    count = math.prod(shape)
    sides = [m for m in range(1, count + 1) if count % m == 0]
    m = data.draw(st.sampled_from(sorted(sides, key=lambda m: max(m, count // m))[:6]))
    config = CONFIGS[data.draw(st.sampled_from(list(CONFIGS) if count < 10_000 else ["auto"]))]
    check(m, count // m, shape, data.draw(st.permutations(range(len(shape)))), where, config=config)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.data())
def test_a_destination_gives_each_elements_offset(shape, data):
    count, perm = math.prod(shape), data.draw(st.permutations(range(len(shape))))
    c = torch.arange(count).view(shape).permute(perm)
    n = data.draw(st.sampled_from([n for n in range(1, count + 1) if count % n == 0]))
    destination = Destination.of(view_of(c), n)

    def offsets(axis):
        return torch.arange(count).as_strided(axis.sizes[::-1], axis.strides[::-1]).flatten()

    rows = 0 if destination.rows is None else offsets(destination.rows)[:, None]
    assert torch.equal((rows + offsets(destination.columns)).flatten(), c.flatten())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_types_and_the_same_bits_as_gemm(device, dtype):
    a, b = random(2, 40, 64, dtype=dtype, device=device), random(64, 64, dtype=dtype, device=device)
    for perm, out_dtype in zip(HEADS, (None, torch.float32), strict=True):
        found = gemm_permute(a, b, [2, -1, 2, 32], perm, out_dtype=out_dtype)
        assert torch.equal(found, gemm(a, b, out_dtype=out_dtype).view(2, 40, 2, 32).permute(perm))


@pytest.mark.parametrize("perm", [*HEADS, (0, 1, 3, 2)])
def test_heads_leave_by_tma_in_one_launch(perm):
    a = torch.empty(4096, 4096, dtype=torch.bfloat16)
    with runtime.compile_only("sm90") as found:
        gemm_permute(a, a, (4, 1024, 32, 128), perm)
    (kernel,) = found
    assert kernel.name == "tma_kernel" and "st.global" not in kernel.assembly


@pytest.mark.parametrize("config", ["auto", "descriptor", "descriptor swapped split"])
@pytest.mark.parametrize("perm", HEADS)
def test_out_may_be_a_window_of_a_cache(device, config, perm):
    a, b, shape = random(128, 24, device=device), random(64, 24, device=device), (2, 64, 2, 32)
    cache = torch.full([(2, 88, 3, 32)[axis] for axis in perm], torch.inf, dtype=a.dtype, device=device)
    out = cache.narrow(perm.index(1), 8, 64).narrow(perm.index(2), 1, 2)
    assert gemm_permute(a, b, shape, perm, out=out, config=CONFIGS[config]) is out
    assert_permuted_product(out, a, b, shape, perm)
    assert cache.isinf().sum() == cache.numel() - out.numel()


def test_sizes_of_zero_and_one(device):
    for m, n, k, shape in ((0, 8, 8, (0, 2, 4)), (8, 0, 8, (2, 4, 0)), (1, 1, 1, (1, 1, 1)), (6, 8, 0, (6, 2, 4))):
        check(m, n, shape, (2, 0, 1), device, k=k)
    for m, n in ((1, 64), (64, 1)):
        check(m, n, (2, 2, 16), (1, 0, 2), device, config=CONFIGS["descriptor"])


@triton.jit
def square(acc):
    return acc * acc


def test_own_epilogue(device):
    a, b = random(6, 8, dtype=torch.float, device=device), random(4, 8, dtype=torch.float, device=device)
    expected = (a @ b.T).square().view(2, 3, 4).permute(2, 0, 1)
    for out in (None, a.new_empty(4, 2, 3)):
        torch.testing.assert_close(gemm_permute(a, b, (2, 3, 4), (2, 0, 1), epilogue=square, out=out), expected)


@pytest.mark.parametrize("epilogue", [None, "relu", "gelu", "silu"])
def test_gradients(device, epilogue):
    inputs = [random(*s, dtype=torch.float, device=device).requires_grad_() for s in ((2, 9, 24), (20, 24), (20,))]
    shape, perm = (2, 9, 4, 5), (2, 0, -1, 1)
    found = gemm_permute(*inputs[:2], shape, perm, bias=inputs[2], epilogue=epilogue)
    activation = getattr(functional, str(epilogue), lambda x: x)
    expected = activation(functional.linear(*(x.double() for x in inputs))).view(shape).permute(perm)
    weights = torch.randn_like(found)
    for got, wanted in zip(*(torch.autograd.grad(y, inputs, weights) for y in (found, expected)), strict=True):
        assert (got - wanted).norm() < 2e-6 * wanted.norm()


def test_autocast(device):
    x, weight = random(6, 8, device=device), random(4, 8, dtype=torch.float, device=device).requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        y = gemm_permute(x, weight, (6, 2, 2), (1, 0, 2))
    y.sum().backward()
    assert (y.dtype, weight.grad.dtype) == (torch.bfloat16, torch.float32)


def test_opcheck_and_torch_compile(device):
    a, b = (random(rows, 8, dtype=torch.float, device=device).requires_grad_() for rows in (6, 4))
    options, ops = (None, "silu", None, "auto", None, None, [2, 3, 4], [2, 0, 1]), torch.ops.ckbook
    results = torch.library.opcheck(ops.gemm_permute.default, (a, b, *options))
    into = torch.library.opcheck(ops.gemm_permute_out.default, (a.new_empty(4, 2, 3), a.detach(), b.detach(), *options))
    assert {*results.values(), *into.values()} == {"SUCCESS"}

    def layer(x):
        return gemm_permute(x, b, (*x.shape[:2], 2, -1), (0, 2, 1, 3), config=GemmConfig(32, 32, 32))

    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for tokens in (3, 5, 9):  # the later sizes are traced symbolically
        x = random(2, tokens, 8, dtype=torch.float, device=device)
        found, expected = compiled(x), layer(x)
        assert torch.equal(found, expected)
        assert torch.equal(*(torch.autograd.grad(y, b, expected)[0] for y in (found, expected)))


@pytest.mark.parametrize(
    ("shape", "perm", "error", "message"),
    [
        ((2, 3, 5), (0, 1, 2), ValueError, r"shape \[2, 3, 5\] holds 30 elements, but C has M x N = 6 x 4 = 24"),
        ((5, -1), (0, 1), ValueError, "holds a multiple of 5 elements"),
        ((-1, -1), (0, 1), ValueError, "may hold one -1"),
        ((-6, -4), (0, 1), ValueError, "no other negative size"),
        ((2, 3, 4), (0, 0, 2), ValueError, "repeats axis 0 and leaves out axis 1"),
        ((2, 3, 4), (1, 0), ValueError, "leaves out axis 2"),
        ((6, 4.0), (1, 0), TypeError, "an entry of shape must be a whole number"),
        (24, (0,), TypeError, "shape must be a list or tuple"),
    ],
)
def test_bad_views(shape, perm, error, message):
    with pytest.raises(error, match=message):
        gemm_permute(torch.ones(6, 8), torch.ones(4, 8), shape, perm)


def test_bad_outs():
    a = torch.ones(4, 4)
    for out, message in zip((a.view(4, 2, 2), torch.ones(4, 4)), ("out overlaps a", "permuted shape"), strict=True):
        with pytest.raises(ValueError, match=message):
            gemm_permute(a, a, (2, 2, 4), (2, 0, 1), out=out)
    assert (a == 1).all()
