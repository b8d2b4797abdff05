"""The suites of the host's time for one call, beside PyTorch's linear layer. The tensors' sizes hardly matter to it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ckbook import kernels, nn
from ckbook.hardware import Work

from ..case import TOLERANCES, Case, Contender, shape_name
from ..shapes import Shape
from . import gemm, mhc
from .mhc_libraries import STREAMS

_SQUARE = (1024, 1024, 1024)
_TOLERANCE = TOLERANCES["bfloat16"]


def gemms() -> list[Case]:
    """The second shape has two launches, because K is split."""
    return [replace(gemm.gemm_case(shape, _gemm), timing="host") for shape in (_SQUARE, (16, 256, 8192))]


def every_family() -> list[Case]:
    return [
        _case("gemm", _SQUARE, lambda shape, device: _gemm(gemm.Operands(shape, torch.bfloat16, device))),
        _case("permute", (1024, 1024), _permute),
        _case("reduce", (1024, 1024), _reduce),
        _case("mhc.post", (32, 4096), _mhc_post),
        _case("mhc.pre", (32, 4096), _mhc_pre),
        _case("mhc.pre", (4096, 4096), _mhc_pre),
        _case("mHC layer, forward and backward", (32, 4096), _layer),
    ]


def _case(job: str, shape: Shape, contenders: Callable[[Shape, str], list[Contender]]) -> Case:
    """A record needs an amount of work, though a host's time has no rate. It is given the bytes of one matrix."""
    work = Work(flops=0, bytes=shape[0] * shape[1] * torch.bfloat16.itemsize)
    return Case(f"{job}, {shape_name(shape)}", shape, "bfloat16", work, contenders, timing="host")


def _linear(operands: gemm.Operands) -> Contender:
    return operands.contender("torch linear", partial(functional.linear, operands.a, operands.b), peer=True)


def _beside_linear(call: Callable[[], Tensor], expected: Callable[[Tensor], Tensor], device: str) -> list[Contender]:
    peer = _linear(gemm.Operands(_SQUARE, torch.bfloat16, device))
    return [peer, Contender("ckbook", call, expected, _TOLERANCE)]


def _gemm(operands: gemm.Operands) -> list[Contender]:
    weight = operands.b.detach().requires_grad_()
    return [
        _linear(operands),
        operands.contender("ckbook", partial(kernels.gemm, operands.a, operands.b)),
        operands.contender("ckbook, recording for autograd", lambda: kernels.gemm(operands.a, weight).detach()),
    ]


def _permute(shape: Shape, device: str) -> list[Contender]:
    x = torch.randn(shape, device=device, dtype=torch.bfloat16)
    return _beside_linear(partial(kernels.permute, x, (1, 0)), lambda rows: x.T[rows].double(), device)


def _reduce(shape: Shape, device: str) -> list[Contender]:
    x = torch.rand(shape, device=device, dtype=torch.bfloat16)
    call = partial(kernels.reduce, x, "sum", 1, keepdim=True)
    return _beside_linear(call, lambda rows: x[rows].double().sum(1, keepdim=True), device)


def _mhc_post(shape: Shape, device: str) -> list[Contender]:
    inputs = mhc.Inputs(shape, device)
    tensors = [batch[0] for batch in (inputs.x, inputs.f, inputs.post, inputs.res)]

    def expected(tokens: Tensor) -> Tensor:
        return kernels.mhc.reference.post(*[tensor[tokens].double() for tensor in tensors])

    return _beside_linear(partial(kernels.mhc.post, *tensors), expected, device)


def _mhc_pre(shape: Shape, device: str) -> list[Contender]:
    inputs = mhc.Inputs(shape, device)
    x = inputs.x[0]
    weight, scale, bias = (parameter.detach() for parameter in inputs.parameters)

    def expected(tokens: Tensor) -> Tensor:
        return kernels.mhc.reference.pre(x[tokens].double(), weight.double(), scale.double(), bias.double())[0]

    return _beside_linear(lambda: kernels.mhc.pre(x, weight, scale, bias)[0], expected, device)


def _layer(shape: Shape, device: str) -> list[Contender]:
    """The sublayer does nothing, so that only the connection is timed."""
    tokens, width = shape
    linear = torch.nn.Linear(width, width, device=device, dtype=torch.bfloat16)
    connection = nn.HyperConnection(torch.nn.Identity(), STREAMS, width, device=device)

    def exact_linear(x: Tensor) -> Tensor:
        return x @ linear.weight.double().T

    def exact_connection(x: Tensor) -> Tensor:
        u, post, res = kernels.mhc.reference.pre(x, *[parameter.double() for parameter in connection.parameters()])
        return kernels.mhc.reference.post(x, u, post, res)

    return [
        replace(_training_step("torch nn.Linear", linear, exact_linear, (tokens, width), device), peer=True),
        _training_step("ckbook", connection, exact_connection, (tokens, STREAMS, width), device),
    ]


def _training_step(
    name: str, module: torch.nn.Module, exact: Callable[[Tensor], Tensor], shape: Shape, device: str
) -> Contender:
    """Forward, and then backward to x and every parameter. What is checked is dx."""
    x = torch.randn(shape, device=device, dtype=torch.bfloat16, requires_grad=True)
    dy = torch.randn_like(x)
    leaves = (x, *module.parameters())

    def expected(tokens: Tensor) -> Tensor:
        exact_x = x[tokens].double()
        return torch.autograd.grad(exact(exact_x), exact_x, dy[tokens].double())[0]

    return Contender(name, lambda: torch.autograd.grad(module(x), leaves, dy)[0], expected, 1.2 * _TOLERANCE)
