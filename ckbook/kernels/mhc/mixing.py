"""The two mixes: N streams into the sublayer's input, and the streams and its output into new streams."""

import triton
import triton.language as tl

from .blocks import load_gates, load_streams, place, token_block, weighted_sum
from .gates import load_logits, store_gates
from .projection import add_parts


@triton.jit
def update_block(
    x_ptr: tl.tensor, f_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor, y_ptr: tl.tensor,
    x_view: tl.tuple, f_view: tl.tuple, t: tl.tensor, T: tl.tensor, c: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, EVICT: tl.constexpr,
) -> None:  # fmt: skip
    """y[j] = post[j] f + the sum over i of res[i, j] x[i]."""
    mask = (t[:, None] < T) & (c[None, :] < C)
    x = load_streams(x_ptr, x_view, t, c, mask, N, C, EVICT)
    f = load_streams(f_ptr, f_view, t, c, mask, 1, C, EVICT)[0]
    post, res = load_gates(post_ptr, t, T, N), load_gates(res_ptr, t, T, N * N)
    for j in tl.static_range(N):
        y = weighted_sum(res, x, j, N) + post[j] * f.to(tl.float32)
        tl.store(place(y_ptr, None, t, j, c, N, C), y.to(y_ptr.dtype.element_ty), mask=mask)


@triton.jit(do_not_specialize=["T"])
def update_kernel(
    x_ptr: tl.tensor, f_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor, y_ptr: tl.tensor,
    x_view: tl.tuple, f_view: tl.tuple, T: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_C: tl.constexpr,
) -> None:  # fmt: skip
    ACROSS: tl.constexpr = (C + BLOCK_C - 1) // BLOCK_C
    t = token_block(tl.program_id(0) // ACROSS, BLOCK_T)
    c = tl.program_id(0) % ACROSS * BLOCK_C + tl.arange(0, BLOCK_C)
    update_block(x_ptr, f_ptr, post_ptr, res_ptr, y_ptr, x_view, f_view, t, T, c, N, C, None)


@triton.jit
def pre_gates(
    stats_ptr: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor, t: tl.tensor, T: tl.tensor, eps: tl.tensor,
    N: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    gates = ()
    for i in tl.static_range(N):
        logit = load_logits(stats_ptr + t * MP, scale_ptr, bias_ptr, i, t < T, M)
        gates += ((tl.sigmoid(logit) + eps)[:, None],)
    return gates


@triton.jit
def store_mix(
    u_ptr: tl.tensor, pre: tl.tuple, x: tl.tuple, t: tl.tensor, c: tl.tensor, mask: tl.tensor,
    C: tl.constexpr, EVICT: tl.constexpr,
) -> None:  # fmt: skip
    """u = sum over i of pre[i] x[i]."""
    u = weighted_sum(pre, x).to(u_ptr.dtype.element_ty)
    tl.store(place(u_ptr, None, t, 0, c, 1, C), u, mask=mask, eviction_policy=EVICT)


@triton.jit
def publish_stats(stats_ptr: tl.tensor, stats: tl.tensor, t: tl.tensor, T: tl.tensor) -> None:
    """Store the stats for this program to read back. Programs that share a token store the same bits.

    Were the gates taken from registers, Triton could give the whole mix the layout of the sum that made them.
    """
    MP: tl.constexpr = stats.shape[1]
    tl.store(stats_ptr + t[:, None] * MP + tl.arange(0, MP)[None, :], stats, mask=t[:, None] < T)
    tl.debug_barrier()


@triton.jit(do_not_specialize=["T", "iters"])
def mix_kernel(
    x_ptr: tl.tensor, partials_ptr: tl.tensor, scale_ptr: tl.tensor, bias_ptr: tl.tensor,
    u_ptr: tl.tensor, stats_ptr: tl.tensor, post_ptr: tl.tensor, res_ptr: tl.tensor,
    x_view: tl.tuple, T: tl.tensor, iters: tl.tensor, eps: tl.tensor, norm_eps: tl.tensor, post_mult: tl.tensor,
    N: tl.constexpr, NP: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
    PARTS: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_C: tl.constexpr,
) -> None:  # fmt: skip
    """The second pass. It starts with the last tokens, which the first pass has left in the cache.

    Given ``post_ptr``, one more program for each block of tokens makes the other gates, which saves a launch.
    """
    MIXERS: tl.constexpr = (C + BLOCK_C - 1) // BLOCK_C
    ACROSS: tl.constexpr = MIXERS + (0 if post_ptr is None else 1)
    program = tl.num_programs(0) - 1 - tl.program_id(0)
    t, role = token_block(program // ACROSS, BLOCK_T), program % ACROSS
    c = role * BLOCK_C + tl.arange(0, BLOCK_C)
    mask = (t[:, None] < T) & (c[None, :] < C)
    x = load_streams(x_ptr, x_view, t, c, mask, N, C)
    publish_stats(stats_ptr, add_parts(partials_ptr, t, T, norm_eps, N * C, M, MP, PARTS), t, T)
    if role < MIXERS:
        store_mix(u_ptr, pre_gates(stats_ptr, scale_ptr, bias_ptr, t, T, eps, N, M, MP), x, t, c, mask, C, None)
    elif post_ptr is not None:
        store_gates(stats_ptr, scale_ptr, bias_ptr, post_ptr, res_ptr, t, T, iters, eps, post_mult, N, NP, M, MP)
