"""A call that has been checked lets no other kind of call through."""

import weakref

import numpy as np
import pytest
import torch

from ckbook import kernels, runtime
from ckbook.kernels import call_cache, mhc
from ckbook.kernels.matmul.plan import plan_gemm


def counted():
    """A check that returns how often it has run."""
    runs = []
    return call_cache.once_per_kind(lambda *_: runs.append(None) or len(runs))


def test_other_values_at_another_address_are_the_same_kind():
    check = counted()
    assert [check(torch.randn(3, 4), None, "sum", [1, 0], 0.5, torch.int8) for _ in range(2)] == [1, 1]


def test_each_difference_makes_another_kind():
    x = torch.zeros(5, 4)[:4]
    tensors = [x, x[:3], x.T, x.int(), torch.zeros(17)[1:].view(4, 4), x.clone().requires_grad_()]
    options = [1, 1.0, True, "1", (1,), [1], (1, 1), None]
    check = counted()
    kinds = list(range(1, 1 + len(tensors) + len(options)))
    assert [check(argument) for argument in (tensors + options) * 2] == kinds * 2
    with torch.no_grad():
        assert check(x) not in kinds


@pytest.mark.parametrize("option", [(True,), (1.0,), [[1]], {1}, {"a": 1}, np.array([1]), np.int64(1), print], ids=repr)
def test_an_option_that_could_change_or_pass_for_another_is_checked_every_time(option):
    check = counted()
    assert [check((1,)), check(option), check(option)] == [1, 2, 3]


def test_the_cache_is_bounded_and_goes_with_the_plans(monkeypatch):
    monkeypatch.setattr(call_cache, "MOST_PLANS", 2)
    check = counted()
    assert [check(number) for number in (0, 0, 1, 2, 0, 0)] == [1, 1, 2, 3, 4, 4]
    plan_gemm.cache_clear()
    assert check(0) == 5


def pre(x, **options):
    return mhc.pre(x.view(2, 1, 8), x.new_ones(3, 8), x.new_ones(3), x.new_ones(3), **options)[0]


CALLS = {
    "gemm": lambda x: kernels.gemm(x, x),
    "permute": lambda x: kernels.permute(x, (1, 0)),
    "reduce": lambda x: kernels.reduce(x, "sum", 1),
    "pre": pre,
    "post": lambda x: mhc.post(x.view(2, 1, 8), x, x.new_ones(2, 1), x.new_ones(2, 1, 1)),
}


@pytest.fixture(params=CALLS)
def warm(request, device):
    """A call, an input that it has just had, and the result."""
    call, x = CALLS[request.param], torch.randn(2, 8, device=device)
    return call, x, call(x)


def test_a_warm_call_sees_what_has_become_of_its_tensor(warm):
    call, x, expected = warm
    torch.testing.assert_close(call(torch._neg_view(-x)), expected)
    assert call(x.clone().requires_grad_()).grad_fn is not None
    x.untyped_storage().resize_(0)
    with pytest.raises((ValueError, RuntimeError), match=r"storage was freed|storage of size 0"):
        call(x)


def test_a_warm_call_is_seen_by_a_profiler(warm):
    call, x, _ = warm
    with torch.autograd.profiler.profile() as profile:
        call(x)
    assert any(event.name.startswith("ckbook::") for event in profile.function_events)


def test_a_warm_call_is_planned_again_for_compile_only():
    a = torch.zeros(256, 256, dtype=torch.bfloat16)
    kernels.gemm(a, a)
    with runtime.compile_only("sm90") as compiled:
        kernels.gemm(a, a)
    assert compiled[0].name == "tma_kernel"


@pytest.mark.parametrize(
    ("call", "good", "bad"),
    [
        (lambda x, axis: kernels.permute(x, (axis, 0)), 1, True),
        (lambda x, axis: kernels.permute(x, (axis, 0)), 1, 1.0),
        (lambda x, dim: kernels.reduce(x, "sum", dim), 1, True),
        (lambda x, keepdim: kernels.reduce(x, "sum", keepdim=keepdim), True, 1),
        (lambda x, iters: pre(x, iters=iters), 1, 1.0),
        (lambda x, eps: pre(x, eps=eps), 0, False),
    ],
)
def test_a_bad_option_is_refused_though_it_equals_a_good_one(call, good, bad):
    x = torch.randn(2, 8)
    call(x, good)
    for _ in range(2):
        with pytest.raises(TypeError, match="must be"):
            call(x, bad)


def test_a_warm_gemm_follows_autocast(device):
    a = torch.randn(2, 8, device=device)
    assert kernels.gemm(a, a).dtype == torch.float32
    with torch.autocast(device, torch.bfloat16):
        assert kernels.gemm(a, a).dtype == torch.bfloat16


def test_a_warm_call_keeps_no_tensor_alive(device):
    for call in CALLS.values():
        x = torch.randn(2, 8, device=device, requires_grad=True)
        for _ in range(3):
            call(x), call(x.detach())
        reference = weakref.ref(x)
        del x
        assert reference() is None


@pytest.mark.gpu
def test_a_warm_gemm_follows_the_tf32_setting(monkeypatch):
    a = torch.randn(256, 256, device="cuda")
    for precision in ("ieee", "tf32", "ieee"):
        monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", precision)
        assert torch.equal(kernels.gemm(a, a), kernels.gemm(a, a, allow_tf32=precision == "tf32"))
