"""What the mHC kernels compute, in PyTorch. It works in fp32, or in fp64 if it is given fp64."""

import torch
from torch import Tensor


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def sinkhorn(logits: Tensor, iters: int = 20, eps: float = 1e-6) -> Tensor:
    matrix = _wide(logits).softmax(-1) + eps
    for step in range(iters):
        if step:
            matrix = matrix / (matrix.sum(-1, keepdim=True) + eps)
        matrix = matrix / (matrix.sum(-2, keepdim=True) + eps)
    return matrix


def _projected(v: Tensor, weight: Tensor, norm_eps: float | None) -> Tensor:
    z = v @ weight.to(v.dtype).T
    return z if norm_eps is None else z * (v.square().mean(-1, keepdim=True) + norm_eps).rsqrt()


def project(
    x: Tensor, phi: Tensor, n: int, *, r: float = 1.0,
    alpha_pre: float = 1.0, alpha_post: float = 1.0, alpha_res: float = 1.0,
    bias: float | Tensor = 0.0, norm: bool = False, norm_eps: float = 1e-6,
) -> Tensor:  # fmt: skip
    z = _projected(_wide(x), phi.T, norm_eps if norm else None)
    return z.new_tensor([alpha_pre] * n + [alpha_post] * n + [alpha_res] * n * n) / r * z + bias


def pre(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, *, iters: int = 20, eps: float = 1e-6,
    norm_eps: float = 1e-6, post_mult: float = 2.0, norm_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    n, streams = x.shape[-2], _wide(x)
    weight = weight if norm_weight is None else _wide(weight) * norm_weight.flatten()
    z = _projected(streams.flatten(-2), weight, norm_eps)
    pre_gate = torch.sigmoid(scale[0] * z[..., :n] + bias[:n]) + eps
    post_gate = post_mult * torch.sigmoid(scale[1] * z[..., n : 2 * n] + bias[n : 2 * n])
    res = sinkhorn((scale[2] * z[..., 2 * n :] + bias[2 * n :]).unflatten(-1, (n, n)), iters, eps)
    return (pre_gate[..., None] * streams).sum(-2).to(x.dtype), post_gate, res


def post(x: Tensor, f: Tensor, post: Tensor, res: Tensor) -> Tensor:
    streams = _wide(x)
    return (res.to(streams.dtype).mT @ streams + post[..., None] * _wide(f)[..., None, :]).to(x.dtype)


def head(
    x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor, *, eps: float = 1e-6, norm_eps: float = 1e-6
) -> Tensor:
    streams = _wide(x)
    gate = torch.sigmoid(scale * _projected(streams.flatten(-2), weight, norm_eps) + bias) + eps
    return (gate[..., None] * streams).sum(-2).to(x.dtype)
