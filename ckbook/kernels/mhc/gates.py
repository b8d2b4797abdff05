"""From a token's stats to its logits and gates. The logits come in the order pre (N), post (N), res (N x N)."""

import triton
import triton.language as tl

from .blocks import token_block
from .normalising import normalise, square
from .projection import add_parts


@triton.jit
def scales(scale_ptr: tl.tensor, alphas: tl.tuple, N: tl.constexpr, M: tl.constexpr, MP: tl.constexpr) -> tl.tensor:
    """Each logit's scale, as [1, MP]: from a tensor, or from three numbers."""
    logit = tl.arange(0, MP)[None, :]
    if scale_ptr is None:
        scale = tl.where(logit < N, alphas[0], tl.where(logit < 2 * N, alphas[1], alphas[2]))
    else:
        scale = tl.load(scale_ptr + tl.minimum(logit // N, 2), mask=logit < M, other=0).to(tl.float32)
    return scale


@triton.jit
def load_logits(
    stats_ptrs: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor, logit: tl.tensor, mask: tl.tensor, M: tl.constexpr
) -> tl.tensor:
    """The logits of one group, whose scale is at ``scale_ptr``."""
    z = tl.load(stats_ptrs + logit, mask=mask, other=0)
    bias = tl.load(bias_ptr + logit, mask=logit < M, other=0)
    return z * tl.load(scale_ptr).to(tl.float32) + bias.to(tl.float32)


@triton.jit
def store_gates(
    stats_ptr: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor,
    t: tl.tensor, T: tl.tensor, iters: tl.tensor, eps: tl.tensor, post_mult: tl.tensor,
    N: tl.constexpr, NP: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
) -> None:  # fmt: skip
    j = tl.arange(0, NP)[None, :]
    exists = (t[:, None] < T) & (j < N)
    entry, valid = square(t, T, N, NP)
    post = load_logits(stats_ptr + t[:, None] * MP, scale_ptr + 1, bias_ptr, N + j, exists, M)
    res = load_logits(stats_ptr + t[:, None, None] * MP, scale_ptr + 2, bias_ptr, 2 * N + entry, valid, M)
    tl.store(post_ptr + t[:, None] * N + j, post_mult * tl.sigmoid(post), mask=exists)
    tl.store(res_ptr + t[:, None, None] * (N * N) + entry, normalise(res, valid, iters, eps, N), mask=valid)


@triton.jit(do_not_specialize=["T", "iters"])
def gates_kernel(
    stats_ptr: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor,
    T: tl.tensor, iters: tl.tensor, eps: tl.tensor, post_mult: tl.tensor,
    N: tl.constexpr, NP: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, BLOCK_T: tl.constexpr,
) -> None:  # fmt: skip
    t = token_block(tl.program_id(0), BLOCK_T)
    store_gates(stats_ptr, scale_ptr, bias_ptr, post_ptr, res_ptr, t, T, iters, eps, post_mult, N, NP, M, MP)


@triton.jit(do_not_specialize=["T"])
def logits_kernel(
    partials_ptr: tl.tensor, bias_ptr: tl.tensor, stats_ptr: tl.tensor, logits_ptr: tl.tensor,
    T: tl.tensor, alphas: tl.tuple, bias: tl.tensor, norm_eps: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, PARTS: tl.constexpr, BLOCK_T: tl.constexpr,
) -> None:  # fmt: skip
    """The end of CK's kernel: scale each group, and add the bias."""
    t, logit = token_block(tl.program_id(0), BLOCK_T), tl.arange(0, MP)[None, :]
    stats = add_parts(partials_ptr, t, T, norm_eps, N * C, M, MP, PARTS)
    logits = stats * scales(None, alphas, N, M, MP) + bias
    if bias_ptr is not None:
        logits += tl.load(bias_ptr + logit, mask=logit < M, other=0).to(tl.float32)
    tl.store(stats_ptr + t[:, None] * MP + logit, stats, mask=t[:, None] < T)
    tl.store(logits_ptr + t[:, None] * M + logit, logits, mask=(t[:, None] < T) & (logit < M))
