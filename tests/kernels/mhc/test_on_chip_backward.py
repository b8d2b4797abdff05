"""The on-chip backward: when it is chosen, that it compiles, and on Hopper that it is right and always finishes."""

import pytest
import torch

from ckbook import runtime
from ckbook.kernels import mhc
from ckbook.kernels.mhc import operators, reference, tuning_on_chip
from ckbook.kernels.mhc.fast.on_chip_backward import gating, rows
from ckbook.kernels.mhc.plan_backward import plan_pre_backward
from ckbook.kernels.mhc.problem import Incoming, Options, Parameters, Wanted
from ckbook.kernels.planning import view_of
from ckbook.runtime.devices import processor

from .checks import assert_close, compare, layer, reference_around
from .test_on_chip import BF16, HOPPER, hopper  # noqa: F401 (a fixture)

on_hopper = pytest.mark.usefixtures("hopper")


def backward_arguments(d, iters=20, schedule="auto", wants_x=True, g=None):
    """Those of the backward of `mhc.around`."""
    incoming = Incoming(du=d.f, dpost=d.post, dres=None, g=d.x if g is None else g, res=d.res)
    stats = d.post.new_empty(len(d.x), 32)
    options = Options(iters, 1e-6, 1e-6, 2.0, schedule)
    return d.x, Parameters(d.weight, d.scale, d.bias, None), stats, incoming, options, Wanted(wants_x, True)


def stays_on_chip(d, **options):
    x, parameters, stats, incoming, *rest = backward_arguments(d, **options)
    plan = plan_pre_backward(view_of(x), parameters.views(), view_of(stats), incoming.views(), *rest, HOPPER)
    return type(plan).__name__ == "OnChipBackwardPlan"


def test_when_it_is_chosen():
    d = layer((3,), 4, 4096, BF16)
    assert stays_on_chip(d)
    assert stays_on_chip(d, schedule="batch_invariant")
    assert not stays_on_chip(d, schedule="two_pass")
    assert not stays_on_chip(d, iters=gating.MAX_ITERS.value + 1)
    assert not stays_on_chip(d, wants_x=False)
    assert not stays_on_chip(d, g=d.x.new_ones(()).expand_as(d.x))  # as from y.sum(); TMA cannot read it
    assert not stays_on_chip(layer((3,), 4, 4096, torch.float16))
    assert not stays_on_chip(layer((3,), 3, 4096, BF16), schedule="on_chip")
    assert not stays_on_chip(layer((3,), 4, 512, BF16))
    assert stays_on_chip(layer((3,), 4, 512, BF16), schedule="on_chip")


def test_the_rules_and_the_kernel_agree():
    assert rows.TILE_TOKENS.value == tuning_on_chip._BACKWARD_TILE_TOKENS
    assert gating.MAX_ITERS.value == tuning_on_chip._BACKWARD_MAX_ITERS


def test_it_compiles_and_fits_in_lds():
    with runtime.compile_only("sm90") as kernels:
        operators.run_pre_backward(*backward_arguments(layer((40,), 4, 4096, BF16)))
    assert [kernel.name for kernel in kernels] == [
        "clear_ring_kernel",
        "on_chip_backward_kernel",
        "parameter_grads_kernel",
    ]
    assert kernels[1].lds_bytes <= HOPPER.lds_bytes


@pytest.mark.gpu
@on_hopper
@pytest.mark.parametrize("c", [4096, 7168, 1000, 8])
def test_pre_for_any_number_of_tokens(c):
    for tokens in (1, 17, 2051):
        d = layer((tokens,), 4, c, BF16, "cuda")
        on_chip = lambda *inputs: mhc.pre(*inputs, schedule="on_chip")  # noqa: E731
        compare(on_chip, reference.pre, d.x, d.weight, d.scale, d.bias, grad_tolerance=1e-4)


@pytest.mark.gpu
@on_hopper
def test_post_pre_with_strides_and_options():
    d = layer((2, 300), 4, 2056, BF16, "cuda")
    weight = d.weight.T.contiguous().T
    options = {"iters": 3, "eps": 0.0, "norm_eps": 0.0, "post_mult": 1.5}
    results = {}
    for schedule in ("on_chip", "two_pass"):
        inputs = [value.detach().requires_grad_() for value in (d.x, d.f, weight, d.scale, d.bias, d.norm_weight)]
        x, f, *parameters, norm_weight = inputs
        found = mhc.post_pre(x, f, d.post, d.res, *parameters, norm_weight=norm_weight, schedule=schedule, **options)
        torch.manual_seed(0)
        streams_first = torch.randn(4, 2, 300, 2064, dtype=BF16, device="cuda")
        g = streams_first[..., 8:].permute(1, 2, 0, 3)
        results[schedule] = torch.autograd.grad(found, inputs, [g, g[:, :, 1], *map(torch.randn_like, found[2:])])
    for on_chip, off_chip in zip(*results.values(), strict=True):
        assert_close(on_chip, off_chip.double(), 2e-3)


@pytest.mark.gpu
@on_hopper
def test_a_frozen_weight_changes_no_other_gradient():
    d = layer((500,), 4, 4096, BF16, "cuda")
    inputs, g = [value.requires_grad_() for value in (d.x, d.scale, d.bias)], torch.randn_like(d.x)
    frozen = torch.autograd.grad(mhc.around(torch.neg, d.x, d.weight, d.scale, d.bias), inputs, g)
    trained = torch.autograd.grad(mhc.around(torch.neg, d.x, d.weight.requires_grad_(), d.scale, d.bias), inputs, g)
    assert all(map(torch.equal, frozen, trained))


def gradients(d, g):
    inputs = [value.detach().requires_grad_() for value in (d.x, d.weight, d.scale, d.bias)]
    return torch.autograd.grad(mhc.around(torch.neg, *inputs), inputs, g)


@pytest.mark.gpu
@on_hopper
def test_a_token_that_is_not_finite_spoils_no_other_dx():
    d = layer((2000,), 4, 4096, BF16, "cuda")
    g = torch.randn_like(d.x)
    clean = gradients(d, g)[0]
    g[5, 0, 0], g[1500, 3, 77] = torch.nan, torch.inf
    others = g.isfinite().flatten(1).all(1)
    dx, dweight, _, _ = gradients(d, g)
    assert torch.equal(dx[others], clean[others])
    assert not dx[5].isfinite().any()
    assert not dweight.isfinite().all()


@pytest.mark.gpu
@on_hopper
def test_it_finishes_on_many_streams_beside_other_work_and_in_a_graph():
    layers = [layer((tokens,), 4, c, BF16, "cuda") for tokens, c in ((4096, 4096), (2000, 7168), (40, 4096))]
    expected = [gradients(d, d.x) for d in layers]
    big = torch.randn(4096, 4096, device="cuda", dtype=BF16)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = [(0, gradients(layers[0], layers[0].x))]
    streams = [torch.cuda.Stream(priority=-(i % 2)) for i in range(6)]
    torch.cuda.synchronize()
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000)  # so that the launches pile up, and then compete
    for turn in range(20):
        d = layers[turn % 3]
        with torch.cuda.stream(streams[turn % 5]):
            if turn % 4 == 0:
                big @ big
            results.append((turn % 3, gradients(d, d.x)))
        with torch.cuda.stream(streams[5]):
            graph.replay()
    torch.cuda.synchronize()
    assert all(all(map(torch.equal, result, expected[which])) for which, result in results)


@pytest.mark.gpu
@on_hopper
def test_a_launch_that_cuda_refuses_falls_back(monkeypatch):
    d = layer((2048,), 4, 4096, BF16, "cuda")
    wide = [value.double().requires_grad_() for value in (d.x, d.weight, d.scale, d.bias)]
    expected = torch.autograd.grad(reference_around(torch.neg, *wide), wide, d.x.double())
    on_chip = gradients(d, d.x)
    # As under MPS, the device claims more compute units than the process can have.
    monkeypatch.setattr(operators, "processor", lambda device: processor(device)._replace(compute_units=264))
    plan_pre_backward.cache_clear()
    off_chip = gradients(d, d.x)
    plan_pre_backward.cache_clear()
    assert not torch.equal(on_chip[1], off_chip[1])
    for found, right in zip(off_chip, expected, strict=True):
        assert_close(found, right, 1e-2)
