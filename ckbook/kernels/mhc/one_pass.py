"""Update, projection and mix in one launch, so that the streams come from memory once, and then from the L2 cache.

PARTS programs share each tile of tokens. They share out the update and the projection by column. The mix needs a whole
token's projection, so a program mixes its share of an older tile, once that tile's counter says that it is projected.

The waiting cannot hang. A program's work is set by a ticket that it draws when it starts, not by its id, and it waits
only for the projections of lower tickets. Those programs have started, so they hold their place on the GPU, and they
project before they wait. This holds however few programs run at once, and in whatever order they start.
"""

import triton
import triton.language as tl

from .blocks import load_streams, token_block
from .mixing import pre_gates, publish_stats, store_mix, update_block
from .projection import add_parts, project_part, share_of

COUNTER_PITCH = tl.constexpr(8)
"""Counters lie a cache sector apart. The first is the ticket, and then each tile has one."""
_LAST_USE = tl.constexpr("evict_first")


@triton.jit(do_not_specialize=["T"])
def one_pass_kernel(
    x_ptr: tl.tensor, f_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor, y_ptr: tl.tensor,
    prepared_ptr: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor,
    counters_ptr: tl.tensor, partials_ptr: tl.tensor, stats_ptr: tl.tensor, u_ptr: tl.tensor,
    x_view: tl.tuple, f_view: tl.tuple, y_view: tl.tuple, T: tl.tensor, eps: tl.tensor, norm_eps: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, PARTS: tl.constexpr, LAG: tl.constexpr,
    BLOCK_T: tl.constexpr, BLOCK_K: tl.constexpr, UPDATE_T: tl.constexpr, BLOCK_C: tl.constexpr,
) -> None:  # fmt: skip
    """With no ``f_ptr`` there is no update, and y is x. The grid has (tiles + LAG) x PARTS programs."""
    tl.static_assert(LAG > 0, "a program must not wait for its own tile, whose other parts may not have started")
    ticket = tl.atomic_add(counters_ptr, 1, sem="relaxed")
    tile, part = ticket // PARTS, ticket % PARTS

    if tile < tl.cdiv(T, BLOCK_T):
        if f_ptr is not None:
            first, width = share_of(part, (C + BLOCK_K - 1) // BLOCK_K, PARTS)
            for i in range(BLOCK_T // UPDATE_T * width):
                few = token_block(tile * (BLOCK_T // UPDATE_T) + i // width, UPDATE_T)
                c = (first + i % width) * BLOCK_K + tl.arange(0, BLOCK_K)
                update_block(x_ptr, f_ptr, post_ptr, res_ptr, y_ptr, x_view, f_view, few, T, c, N, C, _LAST_USE)
            tl.debug_barrier()  # reading y back is faster than keeping it: Triton would compute it once for each use
        t = token_block(tile, BLOCK_T)
        project_part(
            y_ptr, y_view, prepared_ptr, partials_ptr, t, T, part, N, C, M, MP, PARTS, BLOCK_K, f_ptr is not None
        )
        tl.debug_barrier()  # every thread's stores come before the signal
        tl.atomic_add(counters_ptr + (1 + tile) * COUNTER_PITCH, 1, sem="release")

    if tile >= LAG:
        _mix_share(
            y_ptr, y_view, scale_ptr, bias_ptr, counters_ptr, partials_ptr, stats_ptr, u_ptr, T, eps, norm_eps,
            tile - LAG, part, N, C, M, MP, PARTS, BLOCK_T, BLOCK_C, f_ptr is None,
        )  # fmt: skip


@triton.jit
def _mix_share(
    y_ptr: tl.tensor, y_view: tl.tuple, scale_ptr: tl.tensor, bias_ptr: tl.tensor,
    counters_ptr: tl.tensor, partials_ptr: tl.tensor, stats_ptr: tl.tensor, u_ptr: tl.tensor,
    T: tl.tensor, eps: tl.tensor, norm_eps: tl.tensor, tile: tl.tensor, part: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
    PARTS: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_C: tl.constexpr, IS_INPUT: tl.constexpr,
) -> None:  # fmt: skip
    """A share is some of the tile's tokens or, with more parts than tokens, every WAYS-th block of one token."""
    WAYS: tl.constexpr = (PARTS + BLOCK_T - 1) // BLOCK_T
    t = token_block((tile * PARTS + part) // WAYS, BLOCK_T * WAYS // PARTS)
    c = part % WAYS * BLOCK_C + tl.arange(0, BLOCK_C)
    if IS_INPUT:  # no program writes it, so the first block can travel during the wait
        y = load_streams(y_ptr, y_view, t, c, (t[:, None] < T) & (c[None, :] < C), N, C, _LAST_USE)
    while tl.atomic_add(counters_ptr + (1 + tile) * COUNTER_PITCH, 0, sem="acquire") < PARTS:
        pass
    if not IS_INPUT:
        y = load_streams(y_ptr, y_view, t, c, (t[:, None] < T) & (c[None, :] < C), N, C, _LAST_USE)
    publish_stats(stats_ptr, add_parts(partials_ptr, t, T, norm_eps, N * C, M, MP, PARTS), t, T)
    pre = pre_gates(stats_ptr, scale_ptr, bias_ptr, t, T, eps, N, M, MP)
    for _ in range((C - 1) // (WAYS * BLOCK_C)):
        later = c + WAYS * BLOCK_C
        ahead = load_streams(y_ptr, y_view, t, later, (t[:, None] < T) & (later[None, :] < C), N, C, _LAST_USE)
        store_mix(u_ptr, pre, y, t, c, t[:, None] < T, C, _LAST_USE)
        y, c = ahead, later
    store_mix(u_ptr, pre, y, t, c, (t[:, None] < T) & (c[None, :] < C), C, _LAST_USE)
