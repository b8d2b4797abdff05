"""The kernel that keeps x, g and du on chip from the gates' gradients to dx.

Off chip, one kernel reads the three to find the gates' gradients, and another reads them again to apply those. Here a
group of PARTS programs shares each tile by columns, as in the forward pass. A program's columns never change, so its
slices of W and of dW stay in registers from the first tile to the last.

  LDS --> multiply_streams --> ring of sums --> undo_gates --> ring of coefficients --> receive --+--> store_dx
   ^                                                                                              +--> add_up_dw
   +-------------------------------------- the next tile, once both are done ----------------------------+

The waiting cannot hang, for the same reasons as in the forward pass. The launch is cooperative, and has a ring of its
own. Every job takes the tiles in order, and waits only for an earlier job on the same tile or for an earlier tile.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma

from ....gluon_common import wait_for_the_kernel_before
from ..on_chip.stages import allocate_stages, fetch_tile, find_share
from .gating import GATING_WARPS, MAX_ITERS, undo_gates
from .rows import ROW_WORDS, TILE_TOKENS, N
from .tiles import add_up_dw, allocate_inbox, multiply_streams, receive, store_dx


@gluon.jit(do_not_specialize=["T", "iters", "ring_rows"])
def on_chip_backward_kernel(
    x_desc: tma.tensor_descriptor,  # [T, N, C]
    g_desc: tma.tensor_descriptor,  # [T, N, C], or None
    du_desc: tma.tensor_descriptor,  # [T, 1, C]
    res_ptr: gl.tensor,  # [T, N, N], or None. With it, g is the gradient of res^T x, and without it of x itself
    dpost_ptr: gl.tensor,  # [T, N]
    dres_ptr: gl.tensor,  # [T, N, N]. None with res, since dres then comes from x and g
    stats_ptr: gl.tensor,  # [T, 32]
    weight_ptr: gl.tensor,  # [M, N x C]
    norm_weight_ptr: gl.tensor,  # [N x C], or None
    scale_ptr: gl.tensor,  # [3]
    bias_ptr: gl.tensor,  # [M]
    ring_ptr: gl.tensor,  # the sums [rows, PARTS, 32], and then the coefficients [rows, 32]
    dx_ptr: gl.tensor,  # out: [T, N, C]
    dw_shares_ptr: gl.tensor,  # out: [groups, M, N x C], or None
    shares_ptr: gl.tensor,  # out: [programs x GATING_WARPS, 2, 32], each warp's share of dbias and of dscale
    weight_strides: gl.tuple,
    ring_rows: gl.tensor,
    T: gl.tensor,
    iters: gl.tensor,  # at most MAX_ITERS
    eps: gl.tensor,
    post_mult: gl.tensor,
    C: gl.constexpr,
    PARTS: gl.constexpr,
    STAGES: gl.constexpr,
) -> None:
    """The grid has groups x PARTS programs, with no more groups than tiles and no more programs than compute units."""
    HAS_G: gl.constexpr = g_desc is not None
    HAS_RES: gl.constexpr = res_ptr is not None
    if HAS_G:
        sources: gl.tuple = (x_desc, g_desc, du_desc)
    else:
        sources = (x_desc, du_desc)
    share = find_share(T, TILE_TOKENS, PARTS)
    inbox = allocate_inbox(STAGES)
    stages = allocate_stages(x_desc, STAGES, N * (len(sources) - 1) + 1)
    divisors = gl.allocate_shared_memory(
        gl.float32, [GATING_WARPS * MAX_ITERS * 2, N], gl.SwizzledSharedLayout(1, 1, 1, [0])
    )
    fetch_tile(sources, stages, share, 0, N)
    wait_for_the_kernel_before()  # which clears the ring

    # A job's arguments cannot be None, so a pointer that may be missing travels in a tuple of one or of none.
    res: gl.tuple = (res_ptr,) if HAS_RES else ()
    dres: gl.tuple = () if HAS_RES else (dres_ptr,)
    dw_shares: gl.tuple = (dw_shares_ptr,) if dw_shares_ptr is not None else ()
    coefficients_ptr = ring_ptr + ring_rows * (PARTS * ROW_WORDS)
    pointers = (ring_ptr, coefficients_ptr, stats_ptr, scale_ptr, bias_ptr, dpost_ptr, shares_ptr)
    options = (iters, eps, post_mult)
    weight = (weight_ptr, norm_weight_ptr, weight_strides)
    gl.warp_specialize(
        [
            (store_dx, (weight, dx_ptr, inbox, stages, share, C, HAS_G, HAS_RES)),
            (add_up_dw, (sources, dw_shares, inbox, stages, share, C)),
            (multiply_streams, (ring_ptr, stages, share, PARTS, HAS_G, HAS_RES)),
            (undo_gates, (pointers, dres, options, divisors, stages, share, 0, C, PARTS)),
            (undo_gates, (pointers, dres, options, divisors, stages, share, 1, C, PARTS)),
            (undo_gates, (pointers, dres, options, divisors, stages, share, 2, C, PARTS)),
            (receive, (coefficients_ptr, res, inbox, stages, share)),
        ],
        # For all but the first job, which gets the kernel's own four warps and the registers that are left.
        worker_num_warps=[4, 4, 1, 1, 1, 1],
        worker_num_regs=[144, 80, 80, 80, 80, 80],
    )
