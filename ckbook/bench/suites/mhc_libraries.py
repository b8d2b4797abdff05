"""ckbook's mHC and its peers, behind one interface. A peer that is not installed is left out."""

import importlib.util
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import metadata
from typing import NamedTuple

import torch
from torch import Tensor

from ckbook import nn
from ckbook.kernels import mhc

from .peers import compiler

STREAMS = 4
_OUR_NAMES = {"auto": "ckbook", "one_pass": "ckbook, one pass", "two_pass": "ckbook, two passes"}

PreResults = tuple[Tensor, Tensor, Tensor]
"""u, and the gates post and res."""
Pre = Callable[[Tensor], PreResults]
Post = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""Takes x, f, post and res."""


class Parameters(NamedTuple):
    weight: Tensor
    scale: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Library:
    """Each function works on [1, tokens, ...]. The parameters are bound, in the layout that the library wants."""

    name: str
    pre: Pre
    post: Post
    post_pre: Post
    """Returns the next u."""
    layer: Callable[[Tensor], Tensor]
    """`pre` and `post`, with an identity as the sublayer."""
    parameters: tuple[Tensor, ...]
    peer: bool = True
    transposes_res: bool = False
    """Whether it applies res where DeepSeek-V4 applies its transpose."""
    version: str = ""
    config: str = ""
    """What was chosen for it by trial."""


def peers(parameters: Parameters) -> list[Library]:
    """The first is the one that ckbook is compared with, and is usually the fastest."""
    installed = []
    for package, build in (("tile_kernels", tile_kernels), ("liger_kernel", liger)):
        if parameters.weight.is_cuda and importlib.util.find_spec(package):
            if package == "tile_kernels" and has_tile_kernels_2():
                continue  # it has no layer, and is timed with DeepGEMM in `mhc_deepseek`
            try:
                installed.append(build(parameters))
            except ImportError as error:
                warnings.warn(f"{package} is installed, but is left out: {error}", stacklevel=1)
    return [*installed[:1], compiled(parameters), *installed[1:], eager(parameters)]


def has_tile_kernels_2() -> bool:
    try:
        return int(metadata.version("tile-kernels").partition(".")[0]) >= 2
    except metadata.PackageNotFoundError:
        return False


def ours(parameters: Parameters, schedule: str = "auto", batch_invariant: bool = False) -> Library:
    weight, scale, bias = parameters

    def pre(x: Tensor) -> PreResults:
        return mhc.pre(x, weight, scale, bias, schedule=schedule, batch_invariant=batch_invariant)

    def post_pre(x: Tensor, f: Tensor, post: Tensor, res: Tensor) -> Tensor:
        _, u, _, _ = mhc.post_pre(
            x, f, post, res, weight, scale, bias, schedule=schedule, batch_invariant=batch_invariant
        )
        return u

    layer = nn.HyperConnection(torch.nn.Identity(), STREAMS, weight.shape[1] // STREAMS, device="meta")
    layer.weight = torch.nn.Parameter(weight)
    layer.scale = torch.nn.Parameter(scale)
    layer.bias = torch.nn.Parameter(bias)
    layer.batch_invariant = batch_invariant
    name = "ckbook, batch invariant" if batch_invariant else _OUR_NAMES[schedule]
    return Library(name, pre, mhc.post, post_pre, layer, tuple(layer.parameters()), peer=False)


def eager(parameters: Parameters) -> Library:
    weight, scale, bias = parameters

    def pre(x: Tensor) -> PreResults:
        return mhc.reference.pre(x, weight, scale, bias)

    return from_pre_and_post("PyTorch eager", pre, mhc.reference.post, parameters)


def compiled(parameters: Parameters) -> Library:
    weight, scale, bias = parameters

    def pre(x: Tensor) -> PreResults:
        return mhc.reference.pre(x, weight, scale, bias)

    def post(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> Tensor:
        # Written without a matrix multiplication, so that it fuses into one kernel.
        mixed = (res[..., None] * x[..., None, :]).sum(-3)
        return (mixed + gate[..., None] * f[..., None, :]).to(x.dtype)

    def post_and_pre(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> tuple[Tensor, PreResults]:
        # It returns y and the gates too, or the compiler would leave them out.
        y = post(x, f, gate, res)
        return y, pre(y)

    def layer(x: Tensor) -> Tensor:
        return post(x, *pre(x))

    build = compiler(weight.is_cuda)
    compiled_post_and_pre = build(post_and_pre)

    def post_pre(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> Tensor:
        _, (u, _, _) = compiled_post_and_pre(x, f, gate, res)
        return u

    return Library("torch.compile", build(pre), build(post), post_pre, build(layer), parameters)


def liger(parameters: Parameters) -> Library:
    from liger_kernel.transformers import functional

    phi = parameters.weight.detach().T.contiguous().bfloat16()  # it takes no fp32 weight with bf16 streams
    alphas = [alpha.detach().clone().requires_grad_() for alpha in parameters.scale]
    own_parameters = (phi.requires_grad_(), parameters.bias, *alphas)

    def pre(x: Tensor) -> PreResults:
        pre_gate, post_gate, res = functional.liger_mhc_coeffs(x, *own_parameters, pre_eps=1e-6)
        return functional.liger_mhc_pre(x, pre_gate).to(x.dtype), post_gate, res

    def post(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> Tensor:
        return functional.liger_mhc_post_res(x, f, gate, res).to(x.dtype)

    library = from_pre_and_post("Liger", pre, post, own_parameters)
    return replace(library, transposes_res=True, version=metadata.version("liger-kernel"))


def tile_kernels(parameters: Parameters) -> Library:
    from tile_kernels.modeling.mhc import functional

    weight, scale, bias = parameters

    def pre(x: Tensor) -> PreResults:
        u, (gate, res) = functional.mhc_pre(x, weight, scale, bias, post_mult_value=2.0, sinkhorn_repeat=20)
        return u, gate[..., 0], res

    def post(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> Tensor:
        return functional.mhc_post(f, x, gate[..., None], res)

    library = from_pre_and_post("TileKernels", pre, post, parameters)
    return replace(library, version=metadata.version("tile-kernels"))


def from_pre_and_post(name: str, pre: Pre, post: Post, parameters: tuple[Tensor, ...]) -> Library:
    """For a library that fuses nothing across the two."""

    def post_pre(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> Tensor:
        u, _, _ = pre(post(x, f, gate, res))
        return u

    def layer(x: Tensor) -> Tensor:
        return post(x, *pre(x))

    return Library(name, pre, post, post_pre, layer, parameters)
