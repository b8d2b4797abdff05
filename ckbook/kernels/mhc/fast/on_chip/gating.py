"""The warps that add up a token's sums and make its gates. Each works alone, on one token at a time.

Most of a token's time goes on waiting for L2, so every program has three such warps. The group's rows of the ring are
dealt out among all of them.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

from ....gluon_common import sync_warps
from ..gates import POST, PRE, RES
from . import ring
from .sinkhorn import sinkhorn
from .stages import Share, Stages, first_token
from .tiles import TILE_TOKENS

GATING_WARPS = gl.constexpr(3)
_MAX_PARTS_AT_ONCE = gl.constexpr(32)
"""The sums of this many parts take 32 registers in each lane."""
# Sinkhorn: each lane has a whole matrix, so that its 40 sums need no shuffle.
_MATRICES = gl.constexpr(gl.BlockedLayout([1, 4, 4], [32, 1, 1], [1, 1, 1], [2, 1, 0]))


@gluon.jit
def make_gates(
    pointers: gl.tuple,
    options: gl.tuple,
    stages: Stages,
    share: Share,
    WARP: gl.constexpr,
    N: gl.constexpr,
    C: gl.constexpr,
    M: gl.constexpr,
    M_PAD: gl.constexpr,
    PARTS: gl.constexpr,
) -> None:
    """Send each of this warp's tokens' pre gates to the ring. No one waits for post and res, so they come last."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    WARPS_IN_GROUP: gl.constexpr = GATING_WARPS * PARTS
    SUMS: gl.constexpr = gl.BlockedLayout([1, 4], [128 // M_PAD, M_PAD // 4], [1, 1], [1, 0])  # [parts, M_PAD]
    sums_ptr, gates_ptr, scale_ptr, bias_ptr, stats_ptr, _, _ = pointers
    _, eps, norm_eps, _ = options
    offs_m = gl.arange(0, M_PAD, gl.SliceLayout(0, SUMS))
    scale = gl.load(scale_ptr + PRE).to(gl.float32)
    bias = gl.load(bias_ptr + offs_m, mask=offs_m < N, other=0).to(gl.float32)

    # A place is one of the STAGES x 32 tokens that the group has on chip. This warp has the same places in every lap.
    first_place = WARP * PARTS + share.part
    laps = gl.cdiv(share.steps, STAGES)
    for lap in range(laps):
        places = gl.minimum(share.steps - lap * STAGES, STAGES) * TILE_TOKENS
        for place in range(first_place, places, WARPS_IN_GROUP):
            stage = place // TILE_TOKENS
            row = first_token(share, stage) + place % TILE_TOKENS
            mbarrier.wait(stages.sent.index(stage), lap & 1)  # the sums cannot be complete any sooner
            sums = _add_parts(sums_ptr + row * (PARTS * M_PAD), lap, M, M_PAD, PARTS, SUMS)

            mean_square = gl.sum(gl.where(offs_m == M, sums, 0.0), 0) / (N * C)
            stats = gl.where(offs_m < M, sums, gl.where(offs_m == M, 1.0, 0.0)) * gl.rsqrt(mean_square + norm_eps)
            pre = _sigmoid(stats * scale + bias) + eps
            ring.send(gates_ptr + row * ring.SECTOR_WORDS + offs_m, pre, lap, mask=offs_m < ring.SECTOR_WORDS)

            token = first_token(share, lap * STAGES + stage).to(gl.int64) + place % TILE_TOKENS
            gl.store(stats_ptr + token * M_PAD + offs_m, stats, mask=token < share.T)

    for place in range(first_place, gl.minimum(share.steps, STAGES) * TILE_TOKENS, WARPS_IN_GROUP):
        row = first_token(share, place // TILE_TOKENS) + place % TILE_TOKENS
        ring.release(sums_ptr, row * (PARTS * M_PAD), PARTS * M_PAD)
        ring.release(gates_ptr, row * ring.SECTOR_WORDS, ring.SECTOR_WORDS)

    if M > N:  # the head has no other gates
        sync_warps()  # other lanes read the stats back
        PLACES_PER_LAP: gl.constexpr = (STAGES * TILE_TOKENS + WARPS_IN_GROUP - 1) // WARPS_IN_GROUP
        for first in range(0, laps * PLACES_PER_LAP, 32):
            turns = first + _matrix_indices()[0]
            own_places = first_place + turns % PLACES_PER_LAP * WARPS_IN_GROUP
            own_steps = turns // PLACES_PER_LAP * STAGES + own_places // TILE_TOKENS
            offs_t = first_token(share, own_steps.to(gl.int64)) + own_places % TILE_TOKENS
            is_token = (own_places < STAGES * TILE_TOKENS) & (offs_t < share.T)
            _store_post_and_res(pointers, options, offs_t, is_token, N, M_PAD)


@gluon.jit
def _add_parts(
    row_ptr: gl.tensor, lap: gl.tensor, M: gl.constexpr, M_PAD: gl.constexpr, PARTS: gl.constexpr, SUMS: gl.constexpr
) -> gl.tensor:
    """Wait for a token's sums from all the parts, and add them in a fixed order."""
    offs_m = gl.arange(0, M_PAD, gl.SliceLayout(0, SUMS))[None, :]
    total = gl.zeros([M_PAD], gl.float32, gl.SliceLayout(0, SUMS))
    for first in gl.static_range(0, PARTS, _MAX_PARTS_AT_ONCE):
        parts = first + gl.arange(0, _MAX_PARTS_AT_ONCE, gl.SliceLayout(1, SUMS))[:, None]
        ptrs = row_ptr + parts * M_PAD + offs_m
        is_sent = (parts < PARTS) & (offs_m <= M)
        words = gl.zeros([_MAX_PARTS_AT_ONCE, M_PAD], gl.int32, SUMS)
        stale = 1
        while stale > 0:
            words = gl.load(ptrs, mask=parts < PARTS, other=0, volatile=True)
            stale = gl.max(gl.max(gl.where(is_sent, ring.is_stale(words, lap), 0), 0), 0)
        total += gl.sum(ring.numbers_in(words), 0)
    return total


@gluon.jit
def _store_post_and_res(
    pointers: gl.tuple,
    options: gl.tuple,
    offs_t: gl.tensor,  # [32, 1, 1]
    is_token: gl.tensor,
    N: gl.constexpr,
    M_PAD: gl.constexpr,
) -> None:
    """What `gates.store_post_and_res` does, with one token in each lane."""
    _, _, scale_ptr, bias_ptr, stats_ptr, post_ptr, res_ptr = pointers
    iters, eps, _, post_mult = options
    _lanes, rows, columns = _matrix_indices()
    entries = rows * N + columns
    exists = (rows < N) & (columns < N)
    stats_rows = stats_ptr + offs_t * M_PAD
    post_logits = _load_logits(stats_rows, is_token, scale_ptr + POST, bias_ptr, N + columns, columns < N)
    res_logits = _load_logits(stats_rows, is_token, scale_ptr + RES, bias_ptr, 2 * N + entries, exists)
    gl.store(post_ptr + offs_t * N + columns, post_mult * _sigmoid(post_logits), mask=is_token & (columns < N))
    gl.store(res_ptr + offs_t * (N * N) + entries, sinkhorn(res_logits, iters, eps, N), mask=is_token & exists)


@gluon.jit
def _load_logits(
    stats_rows: gl.tensor,
    is_token: gl.tensor,
    scale_ptr: gl.tensor,
    bias_ptr: gl.tensor,
    offs_m: gl.tensor,
    exists: gl.tensor,
) -> gl.tensor:
    z = gl.load(stats_rows + offs_m, mask=is_token & exists, other=0)
    bias = gl.load(bias_ptr + offs_m, mask=exists, other=0)
    return z * gl.load(scale_ptr).to(gl.float32) + bias.to(gl.float32)


@gluon.jit
def _matrix_indices() -> gl.tuple:
    """The lanes [32, 1, 1], the rows [1, 4, 1] and the columns [1, 1, 4] of a warp's matrices."""
    lanes = gl.arange(0, 32, gl.SliceLayout(1, gl.SliceLayout(2, _MATRICES)))[:, None][:, :, None]
    rows = gl.arange(0, 4, gl.SliceLayout(0, gl.SliceLayout(2, _MATRICES)))[None, :][:, :, None]
    columns = gl.arange(0, 4, gl.SliceLayout(0, gl.SliceLayout(1, _MATRICES)))[None, :][:, None, :]
    return lanes, rows, columns


@gluon.jit
def _sigmoid(logits: gl.tensor) -> gl.tensor:
    return 1 / (1 + gl.exp(-logits))
