"""The gradients that belong to one token: dot products along its columns. G is the gradient of the new streams."""

import triton
import triton.language as tl

from .blocks import load_gates, load_streams, place, token_block, weighted_sum


@triton.jit
def _zeros(COUNT: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_C: tl.constexpr) -> tl.tuple:
    sums = ()
    for _ in tl.static_range(COUNT):
        sums += (tl.zeros((BLOCK_T, BLOCK_C // 8), tl.float32),)
    return sums


@triton.jit
def _add_products(sums: tl.tuple, left: tl.tuple, right: tl.tuple) -> tl.tuple:
    """Add left[i] right[j] to sums[i, j]. A thread holds eight neighbours, so adding those needs no exchange."""
    added = ()
    for i in tl.static_range(len(left)):
        for j in tl.static_range(len(right)):
            product = left[i].to(tl.float32) * right[j].to(tl.float32)
            eights = product.reshape(product.shape[0], product.shape[1] // 8, 8)
            added += (sums[i * len(right) + j] + tl.sum(eights, 2),)
    return added


@triton.jit
def _store_totals(ptr: tl.tensor, sums: tl.tuple, t: tl.tensor, T: tl.tensor) -> None:
    for i in tl.static_range(len(sums)):
        tl.store(ptr + t * len(sums) + i, tl.sum(sums[i], 1), mask=t < T)


@triton.jit(do_not_specialize=["T"])
def token_grads_kernel(
    x_ptr: tl.tensor, g_ptr: tl.tensor, f_ptr: tl.tensor, du_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor,
    dx_ptr: tl.tensor, df_ptr: tl.tensor, dpre_ptr: tl.tensor, dpost_ptr: tl.tensor, dres_ptr: tl.tensor,
    x_view: tl.tuple, g_view: tl.tuple, f_view: tl.tuple, du_view: tl.tuple, T: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_C: tl.constexpr,
) -> None:  # fmt: skip
    """Computes whichever of these have a place to go, and reads only what they need:

    dpre[i] = <x[i], du>     dres[i, j] = <x[i], G[j]>          dx[i] = sum of res[i, j] G[j]
    dpost[j] = <G[j], f>     df = sum of post[j] G[j]
    """
    t = token_block(tl.program_id(0), BLOCK_T)
    dpre, dpost, dres = _zeros(N, BLOCK_T, BLOCK_C), _zeros(N, BLOCK_T, BLOCK_C), _zeros(N * N, BLOCK_T, BLOCK_C)
    if df_ptr is not None:
        post = load_gates(post_ptr, t, T, N)
    if dx_ptr is not None:
        res = load_gates(res_ptr, t, T, N * N)
    for c0 in range(0, C, BLOCK_C):
        c = c0 + tl.arange(0, BLOCK_C)
        mask = (t[:, None] < T) & (c[None, :] < C)
        if x_ptr is not None:
            x = load_streams(x_ptr, x_view, t, c, mask, N, C)
        if g_ptr is not None:
            g = load_streams(g_ptr, g_view, t, c, mask, N, C)
        if dpre_ptr is not None:
            dpre = _add_products(dpre, x, load_streams(du_ptr, du_view, t, c, mask, 1, C))
        if dpost_ptr is not None:
            dpost = _add_products(dpost, g, load_streams(f_ptr, f_view, t, c, mask, 1, C))
        if dres_ptr is not None:
            dres = _add_products(dres, x, g)
        if df_ptr is not None:
            tl.store(place(df_ptr, None, t, 0, c, 1, C), weighted_sum(post, g).to(df_ptr.dtype.element_ty), mask=mask)
        if dx_ptr is not None:
            for i in tl.static_range(N):
                dx = weighted_sum(res, g, i * N)
                tl.store(place(dx_ptr, None, t, i, c, N, C), dx.to(dx_ptr.dtype.element_ty), mask=mask)
    if dpre_ptr is not None:
        _store_totals(dpre_ptr, dpre, t, T)
    if dpost_ptr is not None:
        _store_totals(dpost_ptr, dpost, t, T)
    if dres_ptr is not None:
        _store_totals(dres_ptr, dres, t, T)
