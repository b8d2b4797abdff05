"""`gemm` as a PyTorch operator: gradients, autocast, tracing and compiling."""

import shutil

import pytest
import torch
import triton
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from ckbook.kernels import GemmConfig, gemm
from ckbook.kernels.matmul.tuning import pack_config

from .checks import CONFIGS, assert_product, random


class Log(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append(str(function))
        return function(*args, **(kwargs or {}))


def leaves(device, dtype=torch.float32, shape=(2, 9, 24)):
    return [random(*s, dtype=dtype, device=device).requires_grad_() for s in (shape, (16, 24), (16,))]


def gradients(function, inputs, weights):
    return torch.autograd.grad(function(*inputs), inputs, weights)


def reference(epilogue):
    return lambda *inputs: getattr(functional, epilogue, lambda x: x)(functional.linear(*inputs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("epilogue", [None, "relu", "gelu", "silu"])
def test_gradients(device, dtype, epilogue):
    inputs, weights = leaves(device, dtype), random(16, 9, 2, dtype=dtype, device=device).permute(2, 1, 0)
    found = gradients(lambda a, b, bias: gemm(a, b, bias=bias, epilogue=epilogue), inputs, weights)
    expected = gradients(
        reference(str(epilogue)), [x.detach().double().requires_grad_() for x in inputs], weights.double()
    )
    for got, wanted in zip(found, expected, strict=True):
        assert got.dtype == dtype
        assert (got - wanted).norm() < (1e-6 if dtype == torch.float32 else 6e-3) * wanted.norm()


def test_gradient_of_a_sum_of_an_empty_batch_and_of_one_input_alone(device):
    a, b, bias = leaves(device, shape=(0, 24))
    gemm(a, b, bias=bias, epilogue="gelu").sum().backward()
    assert a.grad.shape == a.shape and not b.grad.any() and not bias.grad.any()
    a = random(5, 24, dtype=torch.int8, device=device)
    gemm(a, a[:1].expand(16, 24), bias=bias, out_dtype=torch.float32).sum().backward()
    assert (bias.grad == 5).all()


def test_second_derivatives_of_the_plain_form():
    def penalty(function, a, b):
        (da,) = torch.autograd.grad(function(a, b).square().sum(), a, create_graph=True)
        return torch.autograd.grad(da.square().sum(), b)[0]

    a, b, _ = leaves("cpu")
    found, expected = penalty(gemm, a, b), penalty(functional.linear, a, b)
    assert (found - expected).norm() < 1e-5 * expected.norm()


@pytest.mark.parametrize("config", ["pointer split", "descriptor", "descriptor swapped", "descriptor two blocks"])
def test_every_kernel_stores_z(device, config):
    a, b, bias = random(70, 40, device=device), random(72, 40, device=device), random(72, device=device)
    c, z = torch.ops.ckbook.gemm_with_z(a, b, bias, "silu", None, "auto", pack_config(CONFIGS[config]), None)
    assert_product(c, a, b, bias, "silu")
    assert_product(z, a, b, bias)


@pytest.mark.parametrize(("out_dtype", "products"), [(None, 2), (torch.half, 3)])
def test_z_is_computed_again_only_if_the_result_is_coarser_than_the_operands(out_dtype, products):
    a, b, _ = leaves("cpu")
    with Log() as log:
        gemm(a, b.detach(), epilogue="gelu", out_dtype=out_dtype).sum().backward()
    assert sum(name in ("ckbook.gemm.default", "ckbook.gemm_with_z.default") for name in log.seen) == products


@pytest.mark.parametrize("weights", [(0, 2), (3, 2)])
def test_z_has_a_gradient_of_its_own(weights):
    def loss(*results):
        return sum(weight * result.sum() for weight, result in zip(weights, results, strict=True) if weight)

    a, b, _ = leaves("cpu")
    found = loss(*torch.ops.ckbook.gemm_with_z(a, b, None, "silu", None, "auto", None, None))
    z = a.double() @ b.double().T
    torch.testing.assert_close(*(torch.autograd.grad(y, a) for y in (found, loss(functional.silu(z), z))))


@pytest.mark.parametrize("epilogue", ["gelu", "silu"])
def test_a_z_that_overflows_fp16_has_a_slope(device, epilogue):
    a = torch.tensor([[-6e4], [6e4]], dtype=torch.half, device=device, requires_grad=True)
    gemm(a, a.new_full((1, 1), 2), epilogue=epilogue).backward(torch.ones_like(a))
    assert a.grad.tolist() == [[0], [2]]


def test_a_second_derivative_through_the_kept_z_is_refused():
    a, b, _ = leaves("cpu")
    (da,) = torch.autograd.grad(gemm(a, b, epilogue="silu").sum(), a, create_graph=True)
    with pytest.raises(RuntimeError, match="has no gradient"):
        torch.autograd.grad(da.sum(), b)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_an_activation(reentrant):
    a, b, _ = leaves("cpu")
    checkpoint(lambda a: gemm(a, b, epilogue="silu"), a, use_reentrant=reentrant).sum().backward()
    (expected,) = torch.autograd.grad(functional.silu(a.double() @ b.double().T).sum(), a)
    torch.testing.assert_close(a.grad, expected)


def test_vmap_with_a_gradient_through_an_activation():
    a, b, _ = leaves("cpu")
    found = torch.vmap(lambda rows: gemm(rows, b, epilogue="silu"))(a)
    expected = functional.silu(a.double() @ b.double().T)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), (a, b)) for y in (found, expected)))


def test_autocast_with_mixed_operands(device):
    x, weight = leaves(device, torch.bfloat16)[0], leaves(device)[1]
    with torch.autocast(device, torch.bfloat16):
        y = gemm(x, weight, epilogue="silu")
        y.sum().backward()
    assert (y.dtype, x.grad.dtype, weight.grad.dtype) == (torch.bfloat16, torch.bfloat16, torch.float32)
    assert_product(y, x, weight.bfloat16(), epilogue="silu")


@triton.jit
def square(acc):
    return acc * acc


def test_own_epilogue_runs_on_parameters_but_refuses_a_backward_pass():
    a, b, _ = leaves("cpu")
    c = gemm(a, b, epilogue=square)
    torch.testing.assert_close(c, functional.linear(a, b).square(), atol=1e-3, rtol=1e-5)
    with pytest.raises(ValueError, match="no gradient for your own epilogue"):
        c.sum().backward()


def test_writing_to_out_is_noticed_by_autograd():
    a, b, _ = leaves("cpu")
    saved = torch.ones(2, 9, 16)
    loss = (gemm(a, b) * saved).sum()
    gemm(a.detach(), b.detach(), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode(device):
    with torch.inference_mode():
        a, b = random(5, 8, device=device), random(3, 8, device=device)
        assert_product(gemm(a, b, out=gemm(b, b).new_empty(5, 3)), a, b)


@pytest.mark.parametrize("epilogue", [None, "silu"])
def test_opcheck(device, epilogue):
    a, b, bias = leaves(device)
    options = (epilogue, None, "auto", None, None)
    results = torch.library.opcheck(torch.ops.ckbook.gemm.default, (a, b, bias, *options))
    out = torch.empty(2, 9, 16, device=device)
    results_out = torch.library.opcheck(
        torch.ops.ckbook.gemm_out.default, (out, a.detach(), b.detach(), None, *options)
    )
    if epilogue:
        torch.library.opcheck(torch.ops.ckbook.gemm_with_z.default, (a, b, bias, *options))
    assert {*results.values(), *results_out.values()} == {"SUCCESS"}


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_torch_compile_sees_no_break(device, backend):
    if backend == "inductor" and not shutil.which("g++"):
        pytest.skip("Inductor needs a C++ compiler")

    def layer(a, b, bias):
        return gemm(a * 2, b, bias=bias, epilogue="gelu", config=GemmConfig(32, 32, 32))

    compiled = torch.compile(layer, fullgraph=True, backend=backend)
    for rows in (9, 13):  # the second size is traced symbolically
        inputs, weights = leaves(device, shape=(rows, 24)), torch.randn(rows, 16, device=device)
        torch.testing.assert_close(gradients(compiled, inputs, weights), gradients(layer, inputs, weights))


def test_torch_compile_with_out_and_with_an_own_epilogue(device):
    a, b, out = random(5, 8, device=device), random(3, 8, device=device), random(5, 3, device=device)
    torch.compile(lambda: gemm(a, b, out=out), fullgraph=True, backend="aot_eager")()
    assert_product(out, a, b)
    found = torch.compile(lambda: gemm(a, b, epilogue=square) + 1, backend="aot_eager")()
    assert torch.equal(found, gemm(a, b, epilogue=square) + 1)


def test_modes_and_meta_tensors_see_the_operator():
    a = torch.ones(3, 8)
    with Log() as log:
        gemm(a, a)
    assert log.seen == ["ckbook.gemm.default"]
    assert gemm(a.to("meta"), a.to("meta"), out_dtype=torch.half).shape == (3, 3)
