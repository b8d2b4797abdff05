"""The gradients of the streams and of W. Every part of dx meets in registers, and dW shares its read of x."""

import triton
import triton.language as tl

from .blocks import load_streams, place, precise_dot, token_block
from .projection import load_weight


@triton.jit
def _load_factors(factors_ptr: tl.tensor, t: tl.tensor, T: tl.tensor, MP: tl.constexpr) -> tl.tuple:
    """Blocks [tokens, MP] that add up to the factors."""
    HALVES: tl.constexpr = 2 if factors_ptr.dtype.element_ty == tl.bfloat16 else 1
    return load_streams(factors_ptr, None, t, tl.arange(0, MP), t[:, None] < T, HALVES, MP)


@triton.jit
def _gate(ptr: tl.tensor, index: tl.tensor, t: tl.tensor, T: tl.tensor) -> tl.tensor:
    return tl.load(ptr + index, mask=t < T, other=0).to(tl.float32)[:, None]


@triton.jit(do_not_specialize=["T", "splits"])
def input_grads_kernel(
    x_ptr: tl.tensor, g_ptr: tl.tensor, du_ptr: tl.tensor, pre_ptr: tl.tensor, res_ptr: tl.tensor,
    factors_ptr: tl.tensor, shrink_ptr: tl.tensor, weight_ptr: tl.tensor, norm_ptr: tl.tensor,
    dx_ptr: tl.tensor, dw_parts_ptr: tl.tensor,
    x_view: tl.tuple, g_view: tl.tuple, du_view: tl.tuple, strides: tl.tuple, T: tl.tensor, splits: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
    GROUP: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_C: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    """A program takes BLOCK_C columns of GROUP streams, and every ``splits``-th block of tokens.

    dx[i] = factors W[i] + shrink x[i] + pre[i] du + (the sum of res[i, j] G[j], or with no res, G[i])
    dW[i] = the sum over tokens of factors^T x[i], as [splits, M, N x C]

    x feeds a dot and other code too. That is safe on Hopper only with fewer than four waves, which rules out wgmma.
    """
    STREAMS: tl.constexpr = x_ptr.dtype.element_ty
    ROUNDED: tl.constexpr = STREAMS == tl.bfloat16  # then dx has no more digits than the high halves give
    ACROSS: tl.constexpr = (C + BLOCK_C - 1) // BLOCK_C
    first, program = tl.program_id(0) % (N // GROUP) * GROUP, tl.program_id(0) // (N // GROUP)
    c, split = program % ACROSS * BLOCK_C + tl.arange(0, BLOCK_C), program // ACROSS

    w, dw = (), ()
    for i in tl.static_range(GROUP):
        weight = load_weight(weight_ptr, norm_ptr, strides, first + i, c, C, M, MP)
        w += (weight.to(tl.bfloat16 if ROUNDED else tl.float32),)
        dw += (tl.zeros((MP, BLOCK_C), tl.float32),)

    for block in tl.range(split, tl.cdiv(T, BLOCK_T), splits, num_stages=STAGES):
        t = token_block(tl.cast(block, tl.int32), BLOCK_T)
        mask = (t[:, None] < T) & (c[None, :] < C)
        x = ()
        for i in tl.static_range(GROUP):
            x += (tl.load(place(x_ptr, x_view, t, first + i, c, N, C), mask=mask, other=0),)
        factors = _load_factors(factors_ptr, t, T, MP)
        if dw_parts_ptr is not None:
            dw = _add_to_dw(dw, factors, x)
        if dx_ptr is not None:
            dx = _direct_terms(x, g_ptr, du_ptr, pre_ptr, res_ptr, shrink_ptr, g_view, du_view, t, T, c, first, N, C)
            for i in tl.static_range(GROUP):
                total = dx[i]
                for half in tl.static_range(1 if ROUNDED else len(factors)):
                    total = precise_dot(factors[half], w[i], total, STREAMS)
                tl.store(place(dx_ptr, None, t, first + i, c, N, C), total.to(STREAMS), mask=mask)

    if dw_parts_ptr is not None:
        logit = tl.arange(0, MP)
        for i in tl.static_range(GROUP):
            dw_ptrs = place(dw_parts_ptr, None, split.to(tl.int64) * M + logit, first + i, c, N, C)
            tl.store(dw_ptrs, dw[i], mask=(logit[:, None] < M) & (c[None, :] < C))


@triton.jit
def _add_to_dw(dw: tl.tuple, factors: tl.tuple, x: tl.tuple) -> tl.tuple:
    added = ()
    for i in tl.static_range(len(x)):
        total = dw[i]
        for half in tl.static_range(len(factors)):
            total = precise_dot(factors[half].T, x[i], total, x[i].dtype)
        added += (total,)
    return added


@triton.jit
def _direct_terms(
    x: tl.tuple, g_ptr: tl.tensor, du_ptr: tl.tensor, pre_ptr: tl.tensor, res_ptr: tl.tensor, shrink_ptr: tl.tensor,
    g_view: tl.tuple, du_view: tl.tuple, t: tl.tensor, T: tl.tensor, c: tl.tensor, first: tl.tensor,
    N: tl.constexpr, C: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """For each stream of the group, all of dx but the product with W."""
    mask = (t[:, None] < T) & (c[None, :] < C)
    if shrink_ptr is not None:
        shrink = _gate(shrink_ptr, t, t, T)
    if du_ptr is not None:
        du = load_streams(du_ptr, du_view, t, c, mask, 1, C)[0].to(tl.float32)
    if res_ptr is not None:
        g = load_streams(g_ptr, g_view, t, c, mask, N, C)
    terms = ()
    for i in tl.static_range(len(x)):
        gate = t * N + first + i
        dx = tl.zeros(x[i].shape, tl.float32) if shrink_ptr is None else shrink * x[i].to(tl.float32)
        if du_ptr is not None:
            dx += _gate(pre_ptr, gate, t, T) * du
        if res_ptr is not None:
            for j in tl.static_range(N):
                dx += _gate(res_ptr, gate * N + j, t, T) * g[j].to(tl.float32)
        elif g_ptr is not None:
            dx += tl.load(place(g_ptr, g_view, t, first + i, c, N, C), mask=mask, other=0).to(tl.float32)
        terms += (dx,)
    return terms
