"""The public mHC functions. Streams are fp32, fp16 or bf16, with any strides. Gates are always fp32."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..call_cache import once_per_kind
from ..dispatch import recording
from ..registration import Bound
from . import layer, operators
from .checks import (
    as_epsilon,
    as_float,
    as_iterations,
    as_options,
    as_stream_count,
    check_ck_layout,
    check_floats,
    check_parameters,
    check_shape,
    check_sinkhorn_logits,
    check_streams,
    check_sublayer_result,
    check_update,
)
from .problem import Parameters, ProjectOptions, Update


def pre(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    iters: int = 20,
    eps: float = 1e-6,
    norm_eps: float = 1e-6,
    post_mult: float = 2.0,
    norm_weight: Tensor | None = None,
    schedule: str = "auto",
    batch_invariant: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """All that comes before a sublayer, in DeepSeek-V4's convention: (u [..., C], post [..., n], res [..., n, n]).

    With v a token's streams laid end to end:

        logits = scale * (weight @ v) / RMS(v) + bias
        u      = (sigmoid(pre logits) + eps) @ x
        post   = post_mult * sigmoid(post logits)
        res    = sinkhorn(res logits, iters, eps)

    Args:
        x: [..., n, C], with n from 1 to 8.
        weight: [n*n + 2n, n*C]; its rows are n for pre, n for post and n*n for res.
        scale: [3], one for each of those groups.
        bias: [n*n + 2n].
        norm_eps: added to the mean square, inside the root.
        norm_weight: [n*C], a learned weight for the norm.
        schedule: "two_pass" reads x from memory twice, and "one_pass" once, and then from L2. "on_chip" keeps it in
            LDS; where that kernel cannot run, it acts as "auto", which chooses by size and device.
        batch_invariant: give each token's results the same bits, whatever else is in the batch.
    """
    tensors = (x, weight, scale, bias, norm_weight)
    return _prepare_pre(*tensors, iters, eps, norm_eps, post_mult, schedule, batch_invariant)(*tensors)


def post(x: Tensor, f: Tensor, post: Tensor, res: Tensor) -> Tensor:
    """The new streams ``res^T x + post f^T``, in x's type. ``res`` is indexed [source, destination].

    Args:
        x: [..., n, C], the streams that `pre` was given.
        f: [..., C], the sublayer's output.
        post: [..., n], from `pre`.
        res: [..., n, n], from `pre`.
    """
    return _prepare_post(x, f, post, res)(x, f, post, res)


def post_pre(
    x: Tensor,
    f: Tensor,
    post: Tensor,
    res: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    iters: int = 20,
    eps: float = 1e-6,
    norm_eps: float = 1e-6,
    post_mult: float = 2.0,
    norm_weight: Tensor | None = None,
    schedule: str = "auto",
    batch_invariant: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """``y = post(x, f, post, res)``, then the next sublayer's ``pre(y, ...)``, as (y, u, post, res).

    On large inputs y is written to memory, but is not read back from there.
    """
    tensors = (x, f, post, res, weight, scale, bias, norm_weight)
    return _prepare_post_pre(*tensors, iters, eps, norm_eps, post_mult, schedule, batch_invariant)(*tensors)


def around(
    sublayer: Callable[[Tensor], Tensor],
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    iters: int = 20,
    eps: float = 1e-6,
    norm_eps: float = 1e-6,
    post_mult: float = 2.0,
    norm_weight: Tensor | None = None,
    batch_invariant: bool = False,
) -> Tensor:
    """`pre`, then ``sublayer(u)``, then `post`. Unlike those three calls, it adds all parts of dx in one kernel."""
    tensors = (x, weight, scale, bias, norm_weight)
    opening = _prepare_opening(*tensors, iters, eps, norm_eps, post_mult, "auto", batch_invariant)
    u, post_gate, res, *mixed = opening(*tensors)
    f = sublayer(u)
    check_sublayer_result(f)
    if not mixed:  # no gradient is needed
        return post(x, f, post_gate, res)
    return _prepare_closing(x, f, post_gate, res)(x, res, *mixed, f, post_gate)


def head(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    eps: float = 1e-6,
    norm_eps: float = 1e-6,
    batch_invariant: bool = False,
) -> Tensor:
    """The exit from the streams: the u of `pre` alone, with weight [n, n*C], scale [1] and bias [n]."""
    parameters = Parameters(weight, scale, bias, None)
    check_parameters(x, parameters, is_head=True)
    # The head has no post or res gate, so iters and post_mult are not used.
    options = as_options(iters=1, eps=eps, norm_eps=norm_eps, post_mult=1.0, batch_invariant=batch_invariant)
    return operators.pre(x, parameters, options).u


def sinkhorn(logits: Tensor, iters: int = 20, eps: float = 1e-6) -> Tensor:
    """Matrices [..., n, n] in fp32 whose columns sum to 1, and whose rows do so as far as ``iters`` steps get.

    It starts with a softmax of each row, plus eps. Then the columns and the rows are divided by their sums plus eps in
    turn, ending on columns. The gradient is that of these very steps, which are run again in the backward pass.
    """
    check_sinkhorn_logits(logits)
    return operators.sinkhorn(logits, as_iterations(iters), as_epsilon(eps, "eps"))


def project(
    x: Tensor,
    phi: Tensor,
    n: int,
    *,
    r: float = 1.0,
    alpha_pre: float = 1.0,
    alpha_post: float = 1.0,
    alpha_res: float = 1.0,
    bias: float | Tensor = 0.0,
    norm: bool = False,
    norm_eps: float = 1e-6,
) -> Tensor:
    """CK's kernel as it stands: ``alpha / r * (x @ phi) + bias`` in fp32, with one alpha for each group of logits.

    CK computes each token's RMS and then drops it. So does this, unless ``norm`` is set.

    Args:
        x: [..., n*C].
        phi: [n*C, 2n + n*n], whose columns are n for pre, n for post and n*n for res.
        bias: a number, as in CK, or a tensor [2n + n*n].
        norm: also divide by ``sqrt(mean(x^2) + norm_eps)``.
    """
    check_floats(x=x, phi=phi)
    if isinstance(bias, Tensor):
        check_floats(x=x, bias=bias)
    n = as_stream_count(n)
    check_ck_layout(x, phi, n)

    # The kernel adds both a vector and a number. The caller's bias is one of the two.
    if isinstance(bias, Tensor):
        logits = 2 * n + n * n
        bias_vector = bias.expand(logits) if bias.ndim == 0 else bias
        check_shape(bias_vector, "bias", "[2n + n*n]", (logits,))
        shift = 0.0
    else:
        bias_vector = None
        shift = as_float(bias, "bias")

    r = as_float(r, "r")
    if r == 0:
        raise ValueError("r divides the logits, so it must not be 0")
    alphas = (
        as_float(alpha_pre, "alpha_pre") / r,
        as_float(alpha_post, "alpha_post") / r,
        as_float(alpha_res, "alpha_res") / r,
    )
    norm_eps = as_epsilon(norm_eps, "norm_eps")
    options = ProjectOptions(alphas, shift, norm_eps if norm else None)

    streams = x.unflatten(-1, (n, x.shape[-1] // n))
    check_streams(streams)
    return operators.project(streams, phi.T, bias_vector, options).logits


# The calls that a model makes in every layer. Each of these functions checks one, and returns its operator as a
# function of the tensors alone. The settings are the arguments of `as_options`.


@once_per_kind
def _prepare_pre(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, norm_weight: Tensor | None, *settings: Any
) -> Bound:
    parameters = Parameters(weight, scale, bias, norm_weight)
    check_parameters(x, parameters)
    return operators.pre.bind((x, parameters, as_options(*settings)), results=slice(3))


@once_per_kind
def _prepare_post(x: Tensor, f: Tensor, post: Tensor, res: Tensor) -> Bound:
    update = Update(f, post, res)
    check_update(x, update)
    return operators.post.bind((x, update))


@once_per_kind
def _prepare_post_pre(
    x: Tensor,
    f: Tensor,
    post: Tensor,
    res: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    norm_weight: Tensor | None,
    *settings: Any,
) -> Bound:
    update = Update(f, post, res)
    parameters = Parameters(weight, scale, bias, norm_weight)
    check_update(x, update)
    check_parameters(x, parameters)
    return operators.post_pre.bind((x, update, parameters, as_options(*settings)), results=slice(4))


@once_per_kind
def _prepare_opening(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, norm_weight: Tensor | None, *settings: Any
) -> Bound:
    """The first half of `around`. It is `pre` or, where autograd records, the same with a cheaper backward."""
    parameters = Parameters(weight, scale, bias, norm_weight)
    check_parameters(x, parameters)
    options = as_options(*settings)
    if recording(x, *parameters):
        return layer.bind_opening(x, parameters, options)
    return operators.pre.bind((x, parameters, options), results=slice(3))


@once_per_kind
def _prepare_closing(x: Tensor, f: Tensor, post: Tensor, res: Tensor) -> Bound:
    update = Update(f, post, res)
    check_update(x, update)
    return layer.bind_closing(x, update)
