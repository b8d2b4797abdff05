"""DeepSeek's own forward path for mHC: DeepGEMM's projection, and then TileKernels 2 for the gates and the mix."""

import importlib.util
import statistics
import warnings
from dataclasses import replace
from functools import cache, partial
from importlib import metadata

import torch
from torch import Tensor

from ckbook.base.integers import cdiv

from .. import timing
from .mhc_libraries import STREAMS, Library, Parameters, PreResults, from_pre_and_post, has_tile_kernels_2

_GEMM_TILE = 64  # both in tokens and along K
_MAX_SPLITS = 128


def library(parameters: Parameters, x: Tensor, in_a_graph: bool = False, pdl: bool = False) -> Library | None:
    """With the split count that is fastest for x. None unless both packages are installed and x is on a GPU.

    ``pdl`` turns on programmatic dependent launch, which lets a kernel start before the one in front of it has ended.
    Both packages have it off by default.
    """
    if not (x.is_cuda and has_tile_kernels_2()):
        return None
    if not importlib.util.find_spec("deep_gemm"):
        warnings.warn("TileKernels 2 is installed, but is left out: its projection needs DeepGEMM", stacklevel=1)
        return None
    from tile_kernels.mhc import mhc_post_fwd

    def post(x: Tensor, f: Tensor, gate: Tensor, res: Tensor) -> Tensor:
        _set_pdl(pdl)
        return mhc_post_fwd(f, x, gate[..., None], res)

    detached = Parameters(*(parameter.detach() for parameter in parameters))
    splits = _fastest_splits(detached, x, in_a_graph, pdl)
    name = "DeepGEMM + TileKernels, with PDL" if pdl else "DeepGEMM + TileKernels"
    found = from_pre_and_post(name, partial(pre, detached, splits, pdl=pdl), post, parameters)
    return replace(found, version=_versions(), config=f"splits={splits}")


def _set_pdl(pdl: bool) -> None:
    import deep_gemm
    from tile_kernels import config

    deep_gemm.set_pdl(pdl)
    config.set_pdl(pdl)


@cache
def _versions() -> str:
    """DeepGEMM is published under several names, so its distribution has to be searched for."""
    names = [distribution.name for distribution in metadata.distributions()]
    wanted = sorted({name for name in names if name.replace("_", "-").endswith(("deep-gemm", "tile-kernels"))})
    return ", ".join(f"{name} {metadata.version(name)}" for name in wanted)


def pre(parameters: Parameters, splits: int, x: Tensor, pdl: bool = False) -> PreResults:
    """The GEMM is split along K into ``splits`` parts, which the second kernel adds up. x is [1, tokens, n, C]."""
    import deep_gemm
    from tile_kernels.mhc import mhc_pre_big_fuse_fwd

    weight, scale, bias = parameters
    _, tokens, _, width = x.shape
    sums = weight.new_empty(splits, tokens, len(weight))
    squares = weight.new_empty(splits, tokens)
    u = x.new_empty(tokens, width)
    post = weight.new_empty(tokens, STREAMS)
    res = weight.new_empty(tokens, STREAMS * STREAMS)

    eps, post_mult, iters = 1e-6, 2.0, 20
    _set_pdl(pdl)
    deep_gemm.tf32_hc_prenorm_gemm(x.view(tokens, -1), weight, sums, squares, splits)
    mhc_pre_big_fuse_fwd(sums, squares, scale, bias, x[0], post, res, u, eps, eps, eps, post_mult, iters, splits)
    return u[None], post[None], res.view(1, tokens, STREAMS, STREAMS)


def split_counts(tokens: int, width: int, compute_units: int) -> list[int]:
    """The counts that are tried: vLLM's choice, and each power of two up to four programs for each compute unit."""
    token_tiles = cdiv(tokens, _GEMM_TILE)
    k_tiles = cdiv(STREAMS * width, _GEMM_TILE)
    as_in_vllm = max(min(compute_units // token_tiles, k_tiles // 4), 1)  # one wave, with four steps along K or more
    most = max(min(4 * compute_units // token_tiles, _MAX_SPLITS), 1)
    return sorted({as_in_vllm, *(1 << power for power in range(most.bit_length()))})


def _fastest_splits(parameters: Parameters, x: Tensor, in_a_graph: bool, pdl: bool) -> int:
    """The counts are timed in the way in which the winner will be."""
    _, tokens, _, width = x.shape
    compute_units = torch.cuda.get_device_properties(x.device).multi_processor_count
    counts = split_counts(tokens, width, compute_units)
    calls = {splits: partial(pre, parameters, splits, x, pdl) for splits in counts}
    samples = timing.graph_times(calls, rounds=5) if in_a_graph else timing.device_times(calls, rounds=3)
    return min(samples, key=lambda splits: statistics.median(samples[splits]))
