from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbook import runtime
from ckbook.kernels import mhc
from ckbook.kernels.mhc import reference

from .checks import ROUNDED, assert_close, compare, layer, reference_around

each_dtype = pytest.mark.parametrize("dtype", ROUNDED, ids=str)
each_schedule = pytest.mark.parametrize("schedule", ["two_pass", "one_pass"])
# Every n, with few tokens and with many, and widths that fit no block.
SIZES = [
    ((5,), 1, 33),
    ((70,), 2, 7),
    ((2, 3), 3, 130),
    ((67,), 4, 1030),
    ((), 5, 16),
    ((66,), 6, 40),
    ((3,), 7, 1),
    ((65,), 8, 72),
]
each_size = pytest.mark.parametrize("size", SIZES, ids=str)


def check_post_pre(d, **options):
    """The second half is checked on the y that was really stored, and so is its gradient."""
    inputs = (d.x, d.f, d.post, d.res, d.weight, d.scale, d.bias)
    stored = mhc.post_pre(*inputs, **options)[0].double()

    def expected(x, f, post, res, *parameters):
        y = reference.post(x, f, post, res)
        return y, *reference.pre(y + (stored - y).detach(), *parameters)

    compare(partial(mhc.post_pre, **options), expected, *inputs, grad_tolerance=2 * ROUNDED[d.x.dtype])


@each_size
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_pre_and_post(size, dtype, device):
    d = layer(*size, dtype, device)
    compare(mhc.pre, reference.pre, d.x, d.weight, d.scale, d.bias)
    compare(mhc.post, reference.post, d.x, d.f, d.post, d.res)


@pytest.mark.parametrize("size", SIZES[1::2], ids=str)
def test_post_pre_in_one_pass(size, device):
    check_post_pre(layer(*size, torch.bfloat16, device), schedule="one_pass")


@each_dtype
@each_schedule
def test_every_option(schedule, dtype, device):
    d, options = layer((70,), 4, 600, dtype, device), {"iters": 3, "eps": 0.01, "norm_eps": 0.3, "post_mult": 1.5}
    compare(
        lambda *a: mhc.pre(*a[:4], norm_weight=a[4], schedule=schedule, **options),
        lambda *a: reference.pre(*a[:4], norm_weight=a[4], **options),
        d.x, d.weight, d.scale, d.bias, d.norm_weight,
    )  # fmt: skip
    check_post_pre(d, schedule=schedule)


@each_dtype
@pytest.mark.parametrize("size", [((3,), 1, 9), ((70,), 4, 100), ((9,), 7, 24)], ids=str)
def test_head_project_and_around(size, dtype, device):
    d, n = layer(*size, dtype, device), size[1]
    compare(mhc.head, reference.head, d.x, d.weight[:n], d.scale[:1], d.bias[:n])
    options = {"n": n, "r": 2.5, "alpha_pre": 0.5, "alpha_post": -2.0, "alpha_res": 3.0}
    flat, phi = d.x.flatten(-2), d.weight.T.contiguous()
    compare(partial(mhc.project, bias=0.25, **options), partial(reference.project, bias=0.25, **options), flat, phi)
    compare(
        lambda x, phi, bias: mhc.project(x, phi, bias=bias, norm=True, **options),
        lambda x, phi, bias: reference.project(x, phi, bias=bias, norm=True, **options),
        flat, phi, d.bias,
    )  # fmt: skip
    compare(
        partial(mhc.around, torch.sin), partial(reference_around, torch.sin), d.x, d.weight, d.scale, d.bias,
        grad_tolerance=5 * ROUNDED[dtype],
    )  # fmt: skip


@pytest.mark.parametrize("n", range(1, 9))
def test_sinkhorn_and_its_unrolled_gradient(n, device):
    logits = 4 * torch.randn(2, 20, n, n, device=device).transpose(-1, -2)  # far from converged
    for iters, eps in ((20, 1e-6), (1, 0.0), (2, 0.1)):
        compare(
            partial(mhc.sinkhorn, iters=iters, eps=eps),
            partial(reference.sinkhorn, iters=iters, eps=eps),
            logits,
            grad_tolerance=1e-3 if n == 1 else None,
        )


@settings(max_examples=12)
@given(
    lead=st.lists(st.integers(1, 5), max_size=3), n=st.integers(1, 5), c=st.integers(1, 40), data=st.data(),
    schedule=st.sampled_from(["two_pass", "one_pass"]),
)  # fmt: skip
def test_any_strides(lead, n, c, data, schedule):
    def scattered(x):
        order = data.draw(st.permutations(range(x.ndim)))
        memory = torch.full([2 * x.shape[dim] + 1 for dim in order], torch.nan, dtype=x.dtype)
        return memory[(slice(1, None, 2),) * x.ndim].permute([order.index(dim) for dim in range(x.ndim)]).copy_(x)

    torch.manual_seed(0)
    d = layer(lead, n, c)
    inputs = [d.x, d.f, d.post, d.res, d.weight, d.scale, d.bias]
    grads = [torch.randn_like(result) for result in mhc.post_pre(*inputs)]
    answers = []
    for arrange in (torch.clone, scattered):
        leaves = [arrange(x).requires_grad_() for x in inputs]
        results = mhc.post_pre(*leaves, schedule=schedule)
        answers.append((*results, *torch.autograd.grad(results, leaves, [arrange(grad) for grad in grads])))
    for expected, found in zip(*answers, strict=True):
        assert_close(found, expected.double(), 1e-4)


@each_schedule
def test_expanded_transposed_and_misaligned(schedule, device):
    d = layer((5, 14), 4, 64, torch.bfloat16, device)
    shifted = torch.cat([d.x.new_zeros(1), d.x.flatten()])[1:].view_as(d.x)
    for x in (d.f[..., None, :].expand_as(d.x), d.x.transpose(0, 1), d.x.mT.contiguous().mT, shifted):
        compare(partial(mhc.pre, schedule=schedule), reference.pre, x, d.weight, d.scale, d.bias)


def test_16_bit_parameters_and_an_output_of_another_type(device):
    d = layer((9,), 4, 32, torch.float32, device)
    compare(mhc.pre, reference.pre, d.x, d.weight.bfloat16(), d.scale.half(), d.bias.bfloat16())
    compare(mhc.post, reference.post, d.x, d.f.bfloat16(), d.post.half(), d.res.bfloat16())


def test_fp16_streams_with_weights_outside_fp16s_range(device):
    d = layer((70,), 4, 32, torch.float16, device)
    for size in (1e-9, 1e7):
        flat, phi = d.x.flatten(1), size * d.weight.T
        assert_close(mhc.project(flat, phi, 4) / size, reference.project(flat.double(), phi, 4) / size)


@pytest.mark.parametrize("wanted", ["x", "weight", "scale", "norm_weight"])
def test_one_gradient_alone_equals_that_among_all(wanted, device):
    d, grads = layer((9,), 4, 32, torch.bfloat16, device), []
    for names in ([wanted], ["x", "weight", "scale", "bias", "norm_weight"]):
        v = {name: value.detach().requires_grad_(name in names) for name, value in vars(d).items()}
        y = mhc.around(torch.sin, v["x"], v["weight"], v["scale"], v["bias"], norm_weight=v["norm_weight"])
        grads += torch.autograd.grad(y, v[wanted], d.x)
    assert_close(grads[0], grads[1].double(), 1e-6)


@each_schedule
def test_a_token_that_is_not_finite_spoils_only_itself(schedule, device):
    d = layer((70,), 4, 32, torch.bfloat16, device)
    clean = mhc.pre(d.x, d.weight, d.scale, d.bias, schedule=schedule)
    d.x[3, 1, 5], d.x[40, 0, 0] = torch.nan, torch.inf
    others = [i for i in range(70) if i not in (3, 40)]
    for found, expected in zip(mhc.pre(d.x, d.weight, d.scale, d.bias, schedule=schedule), clean, strict=True):
        assert torch.equal(found[others], expected[others])
        assert found[3].isnan().all()


def test_no_tokens(device):
    d = layer((2, 0), 4, 8, device=device)
    inputs = [x.requires_grad_() for x in (d.x, d.f, d.post, d.res, d.weight, d.scale, d.bias)]
    results = mhc.post_pre(*inputs)
    assert [tuple(result.shape[2:]) for result in results] == [(4, 8), (8,), (4,), (4, 4)]
    for x, grad in zip(inputs, torch.autograd.grad(sum(result.sum() for result in results), inputs), strict=True):
        assert torch.equal(grad, torch.zeros_like(x))
    assert mhc.sinkhorn(d.res).shape == (2, 0, 4, 4)
    assert mhc.project(d.x.flatten(-2), d.weight.T, 4).shape == (2, 0, 24)


def test_a_long_job_is_refused_on_a_cpu():
    d = layer((1,), 4, 4096, torch.bfloat16)
    with pytest.raises(runtime.CpuLimitError, match="cpu_limit"):
        mhc.pre(d.x.expand(1 << 20, 4, 4096), d.weight, d.scale, d.bias)


# Faults that other libraries have shipped.


def test_res_is_applied_transposed(device):
    x, res = torch.tensor([[1.0], [2], [3], [4]], device=device), torch.eye(4, device=device).roll(1, 1)
    assert mhc.post(x, x.new_zeros(1), x.new_ones(4), res).flatten().tolist() == [4, 1, 2, 3]


def test_the_gates_at_zero(device):
    x = torch.eye(4, device=device)
    u, post, res = mhc.pre(x, x.new_zeros(24, 16), x.new_ones(3), x.new_zeros(24))
    assert post.tolist() == [1] * 4
    assert u.tolist() == pytest.approx([0.500001] * 4, abs=1e-7)
    assert res.flatten().tolist() == pytest.approx([0.25] * 16, abs=1e-5)


def test_sinkhorn_on_extreme_logits(device):
    logits = torch.zeros(4, 4, device=device).index_fill(1, torch.tensor([0], device=device), 200).requires_grad_()
    res = mhc.sinkhorn(logits)
    assert res.flatten().tolist() == pytest.approx([0.25] * 16, abs=1e-4)
    assert torch.autograd.grad(res, logits, torch.randn_like(res))[0].isfinite().all()


def test_the_norm_weight_counts_with_and_without_grad(device):
    d = layer((6,), 4, 16, device=device)
    twos, doubled = torch.full_like(d.norm_weight, 2), mhc.around(torch.sin, d.x, 2 * d.weight, d.scale, d.bias)
    for grad in (False, True):
        found = mhc.around(torch.sin, d.x.requires_grad_(grad), d.weight, d.scale, d.bias, norm_weight=twos)
        assert torch.equal(found, doubled)


def test_under_autocast_dx_is_bf16_and_dweight_fp32(device):
    d = layer((6,), 4, 16, torch.bfloat16, device)
    x, weight = d.x.requires_grad_(), d.weight.requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        results = mhc.pre(x, weight, d.scale, d.bias)
        sum(result.square().sum() for result in results).backward()
    assert (x.grad.dtype, weight.grad.dtype) == (torch.bfloat16, torch.float32)
    assert all(map(torch.equal, results, mhc.pre(x, weight, d.scale, d.bias)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: mhc.pre(d.x, d.weight.T, d.scale, d.bias), "transposed.*Liger.*weight.T"),
        (lambda d: mhc.head(d.x, d.weight[:4].T, d.scale[:1], d.bias[:4]), "transposed"),
        (lambda d: mhc.project(d.x.flatten(1), d.weight, 4), "transposed.*phi.T"),
        (lambda d: mhc.project(d.x, d.weight.T, 4), r"x.flatten\(-2\)"),
        (lambda d: mhc.project(d.x.flatten(1), d.weight.T, 4, r=0), "not be 0"),
        (lambda d: mhc.project(d.x.flatten(1), d.weight.T, 4, bias=d.bias[:4]), r"bias must be .*\[24\]"),
        (lambda d: mhc.project(d.x.flatten(1), d.weight.T, 9), "between 1 and 8"),
        (lambda d: mhc.pre(d.x.mT, d.weight, d.scale, d.bias), "x.transpose"),
        (lambda d: mhc.pre(d.x[..., :0], d.weight[:, :0], d.scale, d.bias), "no RMS"),
        (lambda d: mhc.pre(d.x, d.weight, d.bias, d.scale), "bias must be"),
        (lambda d: mhc.pre(d.x, d.weight, 0.01, d.bias), "scale must be a torch.Tensor"),
        (lambda d: mhc.pre(d.x.double(), d.weight, d.scale, d.bias), "float64"),
        (lambda d: mhc.pre(d.x, d.weight.to("meta"), d.scale, d.bias), "one device"),
        (lambda d: mhc.pre(d.x, d.weight, d.scale, d.bias, norm_weight=d.f[0]), "norm_weight must be"),
        (lambda d: mhc.pre(d.x, d.weight, d.scale, d.bias, iters=0), "iters must be between"),
        (lambda d: mhc.pre(d.x, d.weight, d.scale, d.bias, eps=-1), "not negative"),
        (lambda d: mhc.pre(d.x, d.weight, d.scale, d.bias, post_mult=torch.nan), "finite"),
        (lambda d: mhc.pre(d.x, d.weight, d.scale, d.bias, schedule="fast"), "unknown schedule"),
        (lambda d: mhc.post(d.x, d.f, d.res, d.post), "post must be"),
        (lambda d: mhc.around(lambda u: u[:, :3], d.x, d.weight, d.scale, d.bias), "sublayer's output"),
        (lambda d: mhc.sinkhorn(d.x), r"\[\.\.\., n, n\]"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(layer((3,), 4, 16))
