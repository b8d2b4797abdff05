"""From the gradients of a token's gates back to its projection. All of it is a few dozen numbers a token."""

import triton
import triton.language as tl

from .blocks import column, high_and_low, token_block
from .gates import load_logits, scales
from .normalising import normalise_grad, square


@triton.jit
def _through_norm(
    dlogits_ptr: tl.tensor, stats_ptr: tl.tensor, scale: tl.tensor,
    factors_ptr: tl.tensor, shrink_ptr: tl.tensor, sums_ptr: tl.tensor,
    t: tl.tensor, T: tl.tensor, K: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
) -> None:  # fmt: skip
    """With dv = factors W + shrink v, store ``factors`` = r dz and, if there was a norm, ``shrink``.

    ``factors`` is [T, MP] in fp32, or [T, 2, MP] in high and low bf16. ``sums`` [programs, 2, MP] gets this program's
    share of dbias and of dscale.
    """
    logit, inside = tl.arange(0, MP)[None, :], t[:, None] < T
    dlogits = tl.load(dlogits_ptr + t[:, None] * M + logit, mask=inside & (logit < M), other=0).to(tl.float32)
    stats = tl.load(stats_ptr + t[:, None] * MP + logit, mask=inside, other=0)
    r, dz = column(stats, M), scale * dlogits
    if shrink_ptr is not None:
        tl.store(shrink_ptr + t, -r * r * tl.sum(dz * stats, 1) / K, mask=t < T)
    if factors_ptr.dtype.element_ty == tl.bfloat16:
        high, low = high_and_low(r[:, None] * dz)
        tl.store(factors_ptr + 2 * t[:, None] * MP + logit, high, mask=inside)
        tl.store(factors_ptr + (2 * t[:, None] + 1) * MP + logit, low, mask=inside)
    else:
        tl.store(factors_ptr + t[:, None] * MP + logit, r[:, None] * dz, mask=inside)
    sums_ptrs = sums_ptr + tl.program_id(0).to(tl.int64) * (2 * MP) + tl.arange(0, MP)
    tl.store(sums_ptrs, tl.sum(dlogits, 0))
    tl.store(sums_ptrs + MP, tl.sum(dlogits * stats, 0))


@triton.jit(do_not_specialize=["T"])
def logit_grads_kernel(
    dlogits_ptr: tl.tensor, stats_ptr: tl.tensor, factors_ptr: tl.tensor, shrink_ptr: tl.tensor, sums_ptr: tl.tensor,
    T: tl.tensor, alphas: tl.tuple,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, BLOCK_T: tl.constexpr,
) -> None:  # fmt: skip
    t, scale = token_block(tl.program_id(0), BLOCK_T), scales(None, alphas, N, M, MP)
    _through_norm(dlogits_ptr, stats_ptr, scale, factors_ptr, shrink_ptr, sums_ptr, t, T, N * C, M, MP)


@triton.jit(do_not_specialize=["T", "iters"])
def gate_grads_kernel(
    stats_ptr: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor,
    dpre_ptr: tl.tensor, dpost_ptr: tl.tensor, dres_ptr: tl.tensor, divisors_ptr: tl.tensor, dlogits_ptr: tl.tensor,
    pre_ptr: tl.tensor, factors_ptr: tl.tensor, shrink_ptr: tl.tensor, sums_ptr: tl.tensor,
    T: tl.tensor, iters: tl.tensor, eps: tl.tensor, post_mult: tl.tensor,
    N: tl.constexpr, NP: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, BLOCK_T: tl.constexpr,
) -> None:  # fmt: skip
    """The gates are computed again from the stats. For the head, M is N and only the pre gate exists."""
    t, j = token_block(tl.program_id(0), BLOCK_T), tl.arange(0, NP)[None, :]
    exists, gate = (t[:, None] < T) & (j < N), t[:, None] * N + j
    stats_ptrs, dlogits_ptrs = stats_ptr + t[:, None] * MP, dlogits_ptr + t[:, None] * M

    s = tl.sigmoid(load_logits(stats_ptrs, scale_ptr, bias_ptr, j, exists, M))
    tl.store(pre_ptr + gate, s + eps, mask=exists)
    tl.store(dlogits_ptrs + j, tl.load(dpre_ptr + gate, mask=exists) * s * (1 - s), mask=exists)
    if M > N:
        s = tl.sigmoid(load_logits(stats_ptrs, scale_ptr + 1, bias_ptr, N + j, exists, M))
        tl.store(dlogits_ptrs + N + j, tl.load(dpost_ptr + gate, mask=exists) * post_mult * s * (1 - s), mask=exists)
        entry, valid = square(t, T, N, NP)
        logits = load_logits(stats_ptrs[:, :, None], scale_ptr + 2, bias_ptr, 2 * N + entry, valid, M)
        dres = tl.load(dres_ptr + t[:, None, None] * (N * N) + entry, mask=valid, other=0)
        dlogits = normalise_grad(logits, dres, valid, divisors_ptr, iters, eps, N)
        tl.store(dlogits_ptrs[:, :, None] + 2 * N + entry, dlogits, mask=valid)
    tl.debug_barrier()  # the three groups are read back as one row
    scale = scales(scale_ptr, None, N, M, MP)
    _through_norm(dlogits_ptr, stats_ptr, scale, factors_ptr, shrink_ptr, sums_ptr, t, T, N * C, M, MP)
