"""The entries to the mHC kernels. Streams are fp32, fp16 or bf16, with any strides; gates are always fp32."""

from collections.abc import Callable

from torch import Tensor

from ..dispatch import recording
from . import checks, operators


def project(
    x: Tensor, phi: Tensor, n: int, *, r: float = 1.0,
    alpha_pre: float = 1.0, alpha_post: float = 1.0, alpha_res: float = 1.0,
    bias: float | Tensor = 0.0, norm: bool = False, norm_eps: float = 1e-6,
) -> Tensor:  # fmt: skip
    """CK's kernel as it stands: ``alpha / r * (x @ phi) + bias`` in fp32, with one alpha for each group of logits.

    CK computes each token's RMS and then drops it. So does this, unless ``norm`` is set.

    Args:
        x: [..., n*C].
        phi: [n*C, 2n + n*n], whose columns are n for pre, n for post and n*n for res.
        bias: a number, as in CK, or a tensor [2n + n*n].
        norm: also divide by ``sqrt(mean(x^2) + norm_eps)``.
    """
    vector = bias if isinstance(bias, Tensor) else None
    checks.tensors(x=x, phi=phi, **({} if vector is None else {"bias": vector}))
    n = checks.stream_count(n)
    m = 2 * n + n * n
    if x.ndim == 0 or x.shape[-1] == 0 or x.shape[-1] % n:
        raise ValueError(f"x must be [..., n*C] with n = {n} and C at least 1, not {[*x.shape]}")
    if x.ndim > 1 and x.shape[-2] == n > 1 and phi.ndim == 2 and phi.shape[0] == n * x.shape[-1]:
        raise ValueError(f"x must be [..., n*C], as in CK, but it is {[*x.shape]}; pass x.flatten(-2)")
    checks.matrix(phi, "phi", "[n*C, 2n + n*n]", (x.shape[-1], m), "pre and of DeepSeek-V4")
    if vector is not None:
        vector = vector.expand(m) if vector.ndim == 0 else vector
        checks.shape(vector, "bias", "[2n + n*n]", (m,))
    if checks.number(r, "r") == 0:
        raise ValueError("r divides the logits, so it must not be 0")
    named = (("alpha_pre", alpha_pre), ("alpha_post", alpha_post), ("alpha_res", alpha_res))
    alphas = [checks.number(alpha, name) / float(r) for name, alpha in named]
    shift, small = checks.number(bias if vector is None else 0, "bias"), checks.number(norm_eps, "norm_eps", 0)
    checks.streams(streams := x.unflatten(-1, (n, x.shape[-1] // n)))
    return operators.project(streams, phi.T, vector, alphas, shift, small if norm else None)[0]


def pre(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, *, iters: int = 20, eps: float = 1e-6,
    norm_eps: float = 1e-6, post_mult: float = 2.0, norm_weight: Tensor | None = None, schedule: str = "auto",
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    """All that comes before a sublayer, in DeepSeek-V4's convention: (u [..., C], post [..., n], res [..., n, n]).

    With logits = scale * (weight @ v) / RMS(v) + bias, for a token's streams v laid end to end:
    u = (sigmoid(pre logits) + eps) @ x, post = post_mult * sigmoid(post logits), and res = sinkhorn(res logits).

    Args:
        x: [..., n, C], with n from 1 to 8.
        weight: [n*n + 2n, n*C]; its rows are n for pre, n for post and n*n for res.
        scale: [3], one for each of those groups.
        bias: [n*n + 2n].
        norm_weight: [n*C], a learned weight for the norm.
        schedule: "two_pass" reads x from memory twice, and "one_pass" once. "auto" chooses by size and device.
    """
    checks.parameters(x, weight, scale, bias, norm_weight, head=False)
    options = checks.options(iters, eps, norm_eps, post_mult, schedule)
    u, gate, res, _ = operators.pre(x, weight, scale, bias, norm_weight, *options)
    return u, gate, res


def post(x: Tensor, f: Tensor, post: Tensor, res: Tensor) -> Tensor:
    """The new streams ``res^T x + post f^T``, in x's type. ``res`` is indexed [source, destination]."""
    checks.update(x, f, post, res)
    return operators.post(x, f, post, res)


def post_pre(
    x: Tensor, f: Tensor, post: Tensor, res: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, *, iters: int = 20,
    eps: float = 1e-6, norm_eps: float = 1e-6, post_mult: float = 2.0, norm_weight: Tensor | None = None,
    schedule: str = "auto",
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """``y = post(x, f, post, res)``, then the next sublayer's ``pre(y, ...)``, as (y, u, post, res).

    In one pass, y is written to memory and never read from there.
    """
    checks.update(x, f, post, res)
    checks.parameters(x, weight, scale, bias, norm_weight, head=False)
    options = checks.options(iters, eps, norm_eps, post_mult, schedule)
    y, u, post, res, _ = operators.post_pre(x, f, post, res, weight, scale, bias, norm_weight, *options)
    return y, u, post, res


def head(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, *, eps: float = 1e-6, norm_eps: float = 1e-6
) -> Tensor:
    """The exit from the streams: the u of `pre` alone, with weight [n, n*C], scale [1] and bias [n]."""
    checks.parameters(x, weight, scale, bias, None, head=True)
    return operators.pre(x, weight, scale, bias, None, *checks.options(1, eps, norm_eps, 1.0, "auto"))[0]


def sinkhorn(logits: Tensor, iters: int = 20, eps: float = 1e-6) -> Tensor:
    """Matrices [..., n, n] in fp32 whose columns sum to 1, and whose rows do so as far as ``iters`` steps get.

    A row softmax plus eps; then columns and rows are divided by their sums plus eps in turn, ending on columns. The
    gradient is that of these very steps, which are run again in the backward pass.
    """
    checks.tensors(logits=logits)
    if logits.ndim < 2 or logits.shape[-1] != logits.shape[-2] or not 1 <= logits.shape[-1] <= checks.MAX_STREAMS:
        raise ValueError(f"logits must be [..., n, n] with n from 1 to {checks.MAX_STREAMS}, not {[*logits.shape]}")
    return operators.sinkhorn(logits, checks.iterations(iters), checks.number(eps, "eps", 0))


def around(
    sublayer: Callable[[Tensor], Tensor], x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, *, iters: int = 20,
    eps: float = 1e-6, norm_eps: float = 1e-6, post_mult: float = 2.0, norm_weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`pre`, then ``sublayer(u)``, then `post`. Unlike those three calls, it adds all parts of dx in one kernel."""
    checks.parameters(x, weight, scale, bias, norm_weight, head=False)
    arguments = (x, weight, scale, bias, norm_weight, *checks.options(iters, eps, norm_eps, post_mult, "auto"))
    if not recording(x, weight, scale, bias, norm_weight):
        u, gate, res, _ = operators.pre(*arguments)
        return post(x, checks.sublayer_result(sublayer(u)), gate, res)
    u, gate, res, _, mixed = operators.opening(*arguments)
    checks.update(x, f := checks.sublayer_result(sublayer(u)), gate, res)
    return operators.closing(mixed, x.detach(), f, gate, res)
