"""The warps that take a token's sums back through its gates. Each works alone, on one token at a time.

They do what `gates_backward.gate_grads_kernel` does, but every lane has one logit. The 32 lanes are two 4 x 4 matrices.
The first has the res logits, so Sinkhorn's sums are shuffles within it. The second has the other words of a row, and
what Sinkhorn makes of those is ignored.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier

from ..gates import RES
from ..on_chip import ring
from ..on_chip.instructions import prefetch
from ..on_chip.stages import Share, Stages, first_token
from .rows import FIRST_POST, FIRST_PRE_GATE, FIRST_RES, ROW_WORDS, SHRINK, TILE_TOKENS, M, N

GATING_WARPS = gl.constexpr(3)
MAX_ITERS = gl.constexpr(32)
"""LDS has room for the divisors of this many of Sinkhorn's iterations."""
_MAX_PARTS_AT_ONCE = gl.constexpr(32)
"""The sums of this many parts take 32 registers in each lane."""
_LANES = gl.constexpr(gl.BlockedLayout([1, 1, 1], [2, 4, 4], [1, 1, 1], [2, 1, 0]))  # [matrix, row, column]
_ROWS = gl.constexpr(gl.SliceLayout(0, gl.SliceLayout(2, _LANES)))
_COLUMNS = gl.constexpr(gl.SliceLayout(0, gl.SliceLayout(1, _LANES)))
_MATRIX = gl.constexpr(gl.SliceLayout(0, _LANES))


@gluon.jit
def undo_gates(
    pointers: gl.tuple,
    dres: gl.tuple,  # the pointer to dres, or nothing if that comes with the sums
    options: gl.tuple,
    divisors: gl.shared_memory_descriptor,
    stages: Stages,
    share: Share,
    WARP: gl.constexpr,
    C: gl.constexpr,
    PARTS: gl.constexpr,
) -> None:
    """Send the coefficients of each of this warp's tokens to the ring, and add up its share of dbias and dscale."""
    STAGES: gl.constexpr = stages.fetched.shape[0]
    sums_ptr, coefficients_ptr, stats_ptr, scale_ptr, bias_ptr, dpost_ptr, shares_ptr = pointers
    iters, eps, post_mult = options

    words = _word_of_each_lane()
    is_pre = words < FIRST_POST
    is_post = (words >= FIRST_POST) & (words < FIRST_RES)
    is_res = (words >= FIRST_RES) & (words < M)
    offs_m = words % FIRST_PRE_GATE  # the lanes that send the pre gate compute its logits a second time
    scale = gl.load(scale_ptr + gl.minimum(offs_m // N, RES)).to(gl.float32)
    bias = gl.load(bias_ptr + offs_m, mask=offs_m < M, other=0).to(gl.float32)
    dbias = gl.zeros([2, N, N], gl.float32, _LANES)
    dscale = gl.zeros([2, N, N], gl.float32, _LANES)

    # A place is one of the STAGES x 16 tokens that the group has on chip. This warp has the same places in every lap.
    for lap in range(gl.cdiv(share.steps, STAGES)):
        places = gl.minimum(share.steps - lap * STAGES, STAGES) * TILE_TOKENS
        for place in range(WARP * PARTS + share.part, places, GATING_WARPS * PARTS):
            stage = place // TILE_TOKENS
            row = first_token(share, stage) + place % TILE_TOKENS
            token = first_token(share, lap * STAGES + stage).to(gl.int64) + place % TILE_TOKENS
            exists = token < share.T

            # 1. Run the gates forward again. That needs no sums, so it is done before the tile has arrived.
            z = gl.load(stats_ptr + token * ROW_WORDS + offs_m, mask=exists & (offs_m < M), other=0)
            inverse_rms = gl.load(stats_ptr + token * ROW_WORDS + M, mask=exists, other=0)
            given = gl.load(dpost_ptr + token * N + words - FIRST_POST, mask=exists & is_post, other=0).to(gl.float32)
            if len(dres) > 0:
                dres_ptrs = dres[0] + token * (N * N) + words - FIRST_RES
                given += gl.load(dres_ptrs, mask=exists & is_res, other=0).to(gl.float32)
            # Loads return in order, so one that went all the way to memory would hold up those from the ring.
            next_token = gl.minimum(token + STAGES * share.tokens_per_step, share.T - 1)
            prefetch(stats_ptr + next_token * ROW_WORDS)
            prefetch(dpost_ptr + next_token * N)
            if len(dres) > 0:
                prefetch(dres[0] + next_token * (N * N))
            logits = z * scale + bias
            sigmoid = 1 / (1 + gl.exp(-logits))
            softmax, matrix = _sinkhorn(_first_matrix(logits, is_res), divisors, WARP, iters, eps)

            # 2. Wait for the gates' gradients.
            mbarrier.wait(stages.sent.index(stage), lap & 1)  # the sums cannot be complete any sooner
            is_sent = is_pre if len(dres) > 0 else is_pre | is_res
            dgates = given + _add_parts(sums_ptr + row * (PARTS * ROW_WORDS) + words, is_sent, lap, PARTS)

            # 3. Go back through the gates. The derivative of a sigmoid is sigmoid (1 - sigmoid).
            through_res = _undo_sinkhorn(_first_matrix(dgates, is_res), softmax, matrix, divisors, WARP, iters)
            through_sigmoid = dgates * gl.where(is_post, post_mult, 1.0) * sigmoid * (1 - sigmoid)
            dlogits = gl.where(is_res, through_res[None, :, :], through_sigmoid)
            dlogits = gl.where(exists & (words < M), dlogits, 0.0)

            # 4. Go back through the scale and the norm.
            dz = scale * dlogits
            shrink = -inverse_rms * inverse_rms * _sum_of_lanes(dz * z) / (N * C)
            coefficients = gl.where(words < M, inverse_rms * dz, gl.where(words == SHRINK, shrink, sigmoid + eps))
            ring.send(coefficients_ptr + row * ROW_WORDS + words, coefficients, lap)
            dbias += dlogits
            dscale += dlogits * z

    for place in range(WARP * PARTS + share.part, gl.minimum(share.steps, STAGES) * TILE_TOKENS, GATING_WARPS * PARTS):
        row = first_token(share, place // TILE_TOKENS) + place % TILE_TOKENS
        ring.release(sums_ptr, row * (PARTS * ROW_WORDS), PARTS * ROW_WORDS)
        ring.release(coefficients_ptr, row * ROW_WORDS, ROW_WORDS)

    share_ptrs = shares_ptr + (gl.program_id(0) * GATING_WARPS + WARP) * (2 * ROW_WORDS) + words
    gl.store(share_ptrs, dbias)
    gl.store(share_ptrs + ROW_WORDS, dscale)


@gluon.jit
def _word_of_each_lane() -> gl.tensor:
    """Lane 0 has word 8, so that the res logits fill the first matrix."""
    matrices = gl.arange(0, 2, gl.SliceLayout(1, gl.SliceLayout(2, _LANES)))[:, None][:, :, None]
    rows = gl.arange(0, N, _ROWS)[None, :][:, :, None]
    columns = gl.arange(0, N, _COLUMNS)[None, :][:, None, :]
    return (FIRST_RES + (matrices * N + rows) * N + columns) % ROW_WORDS


@gluon.jit
def _first_matrix(numbers: gl.tensor, is_res: gl.tensor) -> gl.tensor:
    return gl.sum(gl.where(is_res, numbers, 0.0), 0)


@gluon.jit
def _sum_of_lanes(numbers: gl.tensor) -> gl.tensor:
    return gl.sum(gl.sum(gl.sum(numbers, 2), 1), 0)


@gluon.jit
def _add_parts(ptrs: gl.tensor, is_sent: gl.tensor, lap: gl.tensor, PARTS: gl.constexpr) -> gl.tensor:
    """Wait for each lane's word from all the parts, and add them in a fixed order."""
    total = gl.zeros([2, N, N], gl.float32, _LANES)
    for first in range(0, PARTS, _MAX_PARTS_AT_ONCE):
        subtotal = total
        stale = 1
        while stale > 0:
            subtotal = total
            stale_words = gl.zeros([2, N, N], gl.int32, _LANES)
            for i in gl.static_range(min(_MAX_PARTS_AT_ONCE, PARTS)):
                # A word that is never sent counts as a zero with the right tag.
                exists = is_sent & (first + i < PARTS)
                word = gl.load(
                    ptrs + first * ROW_WORDS + i * ROW_WORDS, mask=exists, other=ring.tag_of(lap), volatile=True
                )
                stale_words |= ring.is_stale(word, lap)
                subtotal += ring.numbers_in(word)
            stale = _sum_of_lanes(stale_words)
        total = subtotal
    return total


@gluon.jit
def _divisors_of(
    divisors: gl.shared_memory_descriptor, WARP: gl.constexpr, step: gl.tensor, OF_COLUMNS: gl.constexpr
) -> gl.shared_memory_descriptor:
    return divisors.index((WARP * MAX_ITERS + step) * 2 + OF_COLUMNS)


@gluon.jit
def _sinkhorn(
    logits: gl.tensor, divisors: gl.shared_memory_descriptor, WARP: gl.constexpr, iters: gl.tensor, eps: gl.tensor
) -> gl.tuple:
    """The softmax and the final matrix, as in `sinkhorn.sinkhorn_backward`. The divisors are kept in LDS."""
    powers = gl.exp(logits - gl.max(logits, 1)[:, None])
    softmax = powers / gl.sum(powers, 1)[:, None]
    matrix = softmax + eps
    for step in range(iters):
        # In the first step, the softmax takes the place of dividing the rows.
        row_divisors = gl.where(step > 0, gl.sum(matrix, 1) + eps, 1.0)
        matrix *= (1 / row_divisors)[:, None]
        column_divisors = gl.sum(matrix, 0) + eps
        matrix *= (1 / column_divisors)[None, :]
        _divisors_of(divisors, WARP, step, 0).store(row_divisors)
        _divisors_of(divisors, WARP, step, 1).store(column_divisors)
    return softmax, matrix


@gluon.jit
def _undo_sinkhorn(
    grad: gl.tensor,
    softmax: gl.tensor,
    matrix: gl.tensor,
    divisors: gl.shared_memory_descriptor,
    WARP: gl.constexpr,
    iters: gl.tensor,
) -> gl.tensor:
    """Undo the divisions, last first. Each turns grad into (grad - sum(grad * output)) / divisor."""
    for undone in range(iters):
        step = iters - 1 - undone
        row_divisors = _divisors_of(divisors, WARP, step, 0).load(gl.SliceLayout(1, _MATRIX))[:, None]
        column_divisors = _divisors_of(divisors, WARP, step, 1).load(gl.SliceLayout(0, _MATRIX))[None, :]

        grad = (grad - gl.sum(grad * matrix, 0)[None, :]) * (1 / column_divisors)
        matrix *= column_divisors

        grad = (grad - gl.where(step > 0, gl.sum(grad * matrix, 1), 0.0)[:, None]) * (1 / row_divisors)
        matrix *= row_divisors
    return softmax * (grad - gl.sum(grad * softmax, 1)[:, None])
