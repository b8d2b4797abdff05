"""The suites of `kernels.mhc`: four bf16 streams, fp32 parameters and 20 iterations. A shape is (tokens, C)."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ckbook.hardware import Work
from ckbook.hardware.mhc_traffic import least_units
from ckbook.kernels import mhc

from ..case import TOLERANCES, Case, Contender
from ..shapes import Shape
from . import mhc_deepseek, mhc_libraries
from .mhc_libraries import STREAMS, Library, Parameters

_LOGITS = STREAMS * STREAMS + 2 * STREAMS
_JOBS = ("pre", "post", "post_pre", "layer")
_OTHER_SHAPES = [
    (2048, 4096),
    (4096, 7168),
    (10000, 4096),
    (32768, 4096),
    (32768, 1024),
    (16384, 2048),
    (8192, 2880),
    (8192, 5120),
    (8192, 6144),
    (8192, 8192),
    (4096, 16384),
]
_SWEPT_TOKENS = (1, 8, 32, 128, 256, 512, 1024, 2048, 4096, 8192, 32768)
_DECODED_TOKENS = (1, 32)

# Multiply-adds for each element of x. `pre` projects, takes the norm and mixes; `post` mixes the streams and adds f.
_PRE_WORK = _LOGITS + 2
_POST_WORK = STREAMS + 1
_MULTIPLY_ADDS = {
    "pre": _PRE_WORK,
    "post": _POST_WORK,
    "post_pre": _PRE_WORK + _POST_WORK,
    "layer": 3 * (_PRE_WORK + _POST_WORK),  # the backward pass counts as two forward ones
}

_OUR_TOLERANCE = 1.2 * TOLERANCES["bfloat16"]  # in post_pre and a layer, the tensors in between are rounded too
_PEER_TOLERANCE = 6 * TOLERANCES["bfloat16"]  # some peers also round the weight, or their partial sums


def standard() -> list[Case]:
    return [_case(job, (8192, 4096), _beside_peers_in_each_schedule) for job in _JOBS]


def wide() -> list[Case]:
    return [_case(job, (8192, 7168), _beside_peers_in_each_schedule) for job in _JOBS]


def other_shapes() -> list[Case]:
    return [_case(job, shape, _beside_a_copy) for shape in _OTHER_SHAPES for job in _JOBS]


def decode() -> list[Case]:
    return [replace(_case("pre", (32, 4096), partial(_beside_peers, in_a_graph=True)), timing="graph")]


def against_deepseek() -> list[Case]:
    def in_a_graph(tokens: int) -> Case:
        case = _case("pre", (tokens, 4096), partial(_beside_deepseek, in_a_graph=True))
        return replace(case, name=f"{case.name}, in a graph", timing="graph")

    return [
        *(_case("pre", (tokens, 4096), _beside_deepseek) for tokens in _SWEPT_TOKENS),
        _case("pre", (8192, 7168), _beside_deepseek),
        _case("post", (8192, 4096), _beside_deepseek),
        _case("post_pre", (8192, 4096), _beside_deepseek),
        *map(in_a_graph, _DECODED_TOKENS),
    ]


def tenfold() -> list[Case]:
    return [_case(job, (tokens, 4096), _beside_a_copy) for job in ("post_pre", "layer") for tokens in (8192, 81920)]


class Inputs:
    """Random inputs for every job, with a batch of 1, and the contenders that work on them."""

    def __init__(self, shape: Shape, device: str) -> None:
        tokens, width = shape
        randn = partial(torch.randn, device=device)
        self.x = randn(1, tokens, STREAMS, width, dtype=torch.bfloat16)
        self.dy = randn(1, tokens, STREAMS, width, dtype=torch.bfloat16)
        self.f = randn(1, tokens, width, dtype=torch.bfloat16)
        self.post = 2 * randn(1, tokens, STREAMS).sigmoid()
        self.res = mhc.reference.sinkhorn(randn(1, tokens, STREAMS, STREAMS))
        weight = randn(_LOGITS, STREAMS * width) / (STREAMS * width) ** 0.5
        self.parameters = Parameters(
            weight=weight.requires_grad_(),
            scale=torch.ones(3, device=device, requires_grad=True),
            bias=randn(_LOGITS).requires_grad_(),
        )

    def contender(self, job: str, library: Library) -> Contender:
        """What is checked is u for `pre` and `post_pre`, y for `post`, and dx for a layer. A row is one token."""
        res = self.res.mT.contiguous() if library.transposes_res else self.res
        leaf = self.x.detach().requires_grad_()

        def call() -> Tensor:
            with torch.set_grad_enabled(job == "layer"):
                if job == "pre":
                    result, _, _ = library.pre(self.x)
                elif job == "post":
                    result = library.post(self.x, self.f, self.post, res)
                elif job == "post_pre":
                    result = library.post_pre(self.x, self.f, self.post, res)
                else:
                    result, *_ = torch.autograd.grad(library.layer(leaf), (leaf, *library.parameters), self.dy)
            return result[0].flatten(1)

        return Contender(
            library.name,
            call,
            expected=partial(self._expected, job, library.transposes_res),
            tolerance=_PEER_TOLERANCE if library.peer else _OUR_TOLERANCE,
            peer=library.peer,
            details={key: text for key, text in (("version", library.version), ("config", library.config)) if text},
        )

    def _expected(self, job: str, transposes_res: bool, tokens: Tensor) -> Tensor:
        def exact(batched: Tensor) -> Tensor:
            return batched[0, tokens].double()

        x = exact(self.x)
        weight, scale, bias = (parameter.detach().double() for parameter in self.parameters)
        if job == "layer":
            u, post, res = mhc.reference.pre(x.requires_grad_(), weight, scale, bias)
            y = mhc.reference.post(x, u, post, res.mT if transposes_res else res)
            (dx,) = torch.autograd.grad(y, x, exact(self.dy))
            return dx.flatten(1)
        if job in ("post", "post_pre"):
            x = mhc.reference.post(x, exact(self.f), exact(self.post), exact(self.res))
        if job == "post":
            return x.flatten(1)
        u, _, _ = mhc.reference.pre(x, weight, scale, bias)
        return u

    def copy(self) -> Contender:
        rows = self.x[0].flatten(1)
        return Contender("a copy of x", rows.clone, lambda tokens: rows[tokens].double(), tolerance=0, peer=True)


def _case(job: str, shape: Shape, choose: Callable[[Inputs, str], list[Contender]]) -> Case:
    def contenders(shape: Shape, device: str) -> list[Contender]:
        return choose(Inputs(shape, device), job)

    tokens, width = shape
    unit_bytes = tokens * width * torch.bfloat16.itemsize  # one stream
    flops = 2 * _MULTIPLY_ADDS[job] * tokens * STREAMS * width
    return Case(
        f"{job}, {tokens} x {width}",
        shape,
        "bfloat16",
        Work(flops, bytes=least_units(job, STREAMS) * unit_bytes),
        contenders,
        unit_bytes=unit_bytes,
        memory_bytes=STREAMS * unit_bytes if job == "layer" else None,
    )


# Who contends


def _beside_a_copy(inputs: Inputs, job: str) -> list[Contender]:
    return [inputs.copy(), inputs.contender(job, mhc_libraries.ours(inputs.parameters))]


def _beside_deepseek(inputs: Inputs, job: str, in_a_graph: bool = False) -> list[Contender]:
    libraries = [mhc_deepseek.library(inputs.parameters, inputs.x, in_a_graph, pdl) for pdl in (False, True)]
    if inputs.x.is_cuda and None in libraries:
        warnings.warn("DeepSeek's path is left out; docs/performance.md says how to install it", stacklevel=1)
    contenders = [inputs.contender(job, library) for library in libraries if library]
    contenders += _beside_a_copy(inputs, job)
    if job != "post":  # which is always batch invariant
        contenders.append(inputs.contender(job, mhc_libraries.ours(inputs.parameters, batch_invariant=True)))
    return contenders


def _beside_peers(inputs: Inputs, job: str, in_a_graph: bool = False) -> list[Contender]:
    libraries = [*mhc_libraries.peers(inputs.parameters), mhc_libraries.ours(inputs.parameters)]
    is_forward = job != "layer"  # DeepSeek's path has no backward
    if is_forward and (deepseek := mhc_deepseek.library(inputs.parameters, inputs.x, in_a_graph)):
        libraries.insert(0, deepseek)
    return [inputs.contender(job, library) for library in libraries]


def _beside_peers_in_each_schedule(inputs: Inputs, job: str) -> list[Contender]:
    contenders = _beside_peers(inputs, job)
    if job in ("pre", "post_pre"):
        for schedule in ("one_pass", "two_pass"):
            contenders.append(inputs.contender(job, mhc_libraries.ours(inputs.parameters, schedule)))
    return contenders
