"""The kernel that keeps the streams on chip from their projection to their mix, and so reads them only once.

A tile of 32 tokens is too large for one compute unit's LDS, so a group of PARTS programs shares it by columns. A
program's columns never change. Its slice of the weight is therefore loaded once, and stays in registers.

The mix needs the gates, and they need the sums of the whole group. So the warps of a program have different jobs, and
a tile passes from one to the next while later tiles arrive:

  fetch --> LDS --> project, square --> ring of sums --> make_gates --> ring of gates --> mix --> u
             |                                                                             ^
             +-----------------------------------------------------------------------------+

The waiting cannot hang. The launch is cooperative: CUDA runs all its programs at the same time, or refuses it. Each
launch has a ring of its own. And every job takes the tiles in order, and waits only for an earlier job on the same
tile or for the mix of an earlier tile. So the oldest tile that is not yet mixed can always move on.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma

from ....gluon_common import allocate_barriers, wait_for_the_kernel_before
from .gating import make_gates
from .stages import allocate_stages, find_share
from .tiles import TILE_TOKENS, fetch, load_weight, mix, prefetch_weight, project, square


@gluon.jit(do_not_specialize=["T", "iters", "ring_rows"])
def on_chip_kernel(
    x_desc: tma.tensor_descriptor,  # [T, N, C]
    f_desc: tma.tensor_descriptor,  # [T, 1, C], or None if there is no update
    old_post_ptr: gl.tensor,  # [T, N], or None
    old_res_ptr: gl.tensor,  # [T, N, N], or None
    y_desc: tma.tensor_descriptor,  # out: [T, N, C], or None
    weight_ptr: gl.tensor,  # [M, N x C]
    norm_weight_ptr: gl.tensor,  # [N x C], or None
    scale_ptr: gl.tensor,  # [3]
    bias_ptr: gl.tensor,  # [M]
    ring_ptr: gl.tensor,  # the sums [ring_rows, PARTS, M_PAD], and then the gates [ring_rows, 8]
    u_ptr: gl.tensor,  # out: [T, C]
    post_ptr: gl.tensor,  # out: [T, N]
    res_ptr: gl.tensor,  # out: [T, N, N]
    stats_ptr: gl.tensor,  # out: [T, M_PAD]
    weight_strides: gl.tuple,
    ring_rows: gl.tensor,
    T: gl.tensor,
    iters: gl.tensor,
    eps: gl.tensor,
    norm_eps: gl.tensor,
    post_mult: gl.tensor,
    N: gl.constexpr,
    C: gl.constexpr,
    M: gl.constexpr,
    M_PAD: gl.constexpr,
    PARTS: gl.constexpr,
    STAGES: gl.constexpr,
) -> None:
    """The grid has groups x PARTS programs, with no more groups than tiles and no more programs than compute units."""
    share = find_share(T, TILE_TOKENS, PARTS)
    prefetch_weight(weight_ptr, weight_strides, share, N, C, M)
    if f_desc is None:
        sources: gl.tuple = (x_desc,)
        update: gl.tuple = ()
        y: gl.tuple = ()
    else:
        updated = allocate_barriers(STAGES)
        sources = (x_desc, f_desc)
        update = (old_post_ptr, old_res_ptr, updated)
        y = (y_desc, updated)
    stages = allocate_stages(x_desc, STAGES, N + len(sources) - 1)
    # The weight is loaded before x is fetched, or it would queue behind x.
    weight = load_weight(weight_ptr, norm_weight_ptr, weight_strides, share, N, C, M)
    wait_for_the_kernel_before()  # which clears the ring

    gates_ptr = ring_ptr + ring_rows * (PARTS * M_PAD)
    pointers = (ring_ptr, gates_ptr, scale_ptr, bias_ptr, stats_ptr, post_ptr, res_ptr)
    options = (iters, eps, norm_eps, post_mult)
    gl.warp_specialize(
        [
            (project, (weight, y, ring_ptr, stages, share, M, M_PAD, PARTS)),
            (square, (update, ring_ptr, stages, share, N, M, M_PAD, PARTS)),
            (mix, (gates_ptr, u_ptr, stages, share, N, C)),
            (make_gates, (pointers, options, stages, share, 0, N, C, M, M_PAD, PARTS)),
            (make_gates, (pointers, options, stages, share, 1, N, C, M, M_PAD, PARTS)),
            (make_gates, (pointers, options, stages, share, 2, N, C, M, M_PAD, PARTS)),
            (fetch, (sources, stages, share, N)),
        ],
        # For all but the first job, which gets the kernel's own four warps and the 184 registers that are left.
        worker_num_warps=[4, 4, 1, 1, 1, 1],
        worker_num_regs=[144, 88, 96, 96, 96, 96],
    )
