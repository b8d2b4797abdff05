"""A small transformer over bytes, whose sublayers are joined in one of three ways."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ckbook import nn
from ckbook.kernels import mhc

KINDS = ("plain", "HC", "mHC")
_HEAD_SIZE = 32


class Attention(torch.nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(dim)
        self.qkv, self.out = torch.nn.Linear(dim, 3 * dim), torch.nn.Linear(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, -1, _HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        return self.out(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))


def _mlp(dim: int) -> torch.nn.Module:
    layers = torch.nn.LayerNorm(dim), torch.nn.Linear(dim, 4 * dim), torch.nn.GELU(), torch.nn.Linear(4 * dim, dim)
    return torch.nn.Sequential(*layers)


class Constrained(nn.HyperConnection):
    """On a CPU it runs the PyTorch reference, because training in the interpreter would take hours."""

    def gates(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return _operations(x).pre(x, self.weight, self.scale, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) if x.is_cuda else _connect(self, x)


class Unconstrained(nn.HyperConnection):
    """The logits are the gates, with no sigmoid and no Sinkhorn. It starts from the same plain residual."""

    @torch.no_grad()
    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.bias[: self.n], self.bias[self.n : 2 * self.n] = 1 / self.n, 1
        self.bias[2 * self.n :] = torch.eye(self.n).flatten()

    def gates(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        n, sizes = self.n, (self.n, self.n, self.n**2)
        z = _operations(x).project(x.flatten(-2), self.weight.T, n, norm=True)
        pre, post, res = (
            a * z + b for a, z, b in zip(self.scale, z.split(sizes, -1), self.bias.split(sizes), strict=True)
        )
        return (pre[..., None] * x).sum(-2), post, res.unflatten(-1, (n, n))

    def forward(self, x: Tensor) -> Tensor:
        return _connect(self, x)


def _operations(x: Tensor) -> Any:
    return mhc if x.is_cuda else mhc.reference


def _connect(layer: Constrained | Unconstrained, x: Tensor) -> Tensor:
    u, post, res = layer.gates(x)
    return _operations(x).post(x, layer.sublayer(u), post, res)


class SmallModel(torch.nn.Module):
    """With one seed, the three kinds get the same embeddings and sublayers."""

    def __init__(self, kind: str, depth: int, dim: int, context: int, n: int = 4) -> None:
        super().__init__()
        if kind not in KINDS:
            raise ValueError(f"unknown kind {kind!r}; use {', '.join(KINDS)}")
        if dim % _HEAD_SIZE:
            raise ValueError(f"dim must be a multiple of {_HEAD_SIZE}, not {dim}")
        self.kind, self.expand = kind, nn.ExpandStreams(n)
        self.embed, self.places = torch.nn.Embedding(256, dim), torch.nn.Embedding(context, dim)
        self.read = torch.nn.Sequential(torch.nn.LayerNorm(dim), torch.nn.Linear(dim, 256))
        layers = [_mlp(dim) if i % 2 else Attention(dim) for i in range(depth)]
        if kind != "plain":
            layers = [(Constrained if kind == "mHC" else Unconstrained)(layer, n, dim) for layer in layers]
        self.layers: Any = torch.nn.ModuleList(layers)

    def _enter(self, ids: Tensor) -> Tensor:
        x = self.embed(ids) + self.places.weight
        return x if self.kind == "plain" else self.expand(x).contiguous()

    def forward(self, ids: Tensor) -> Tensor:
        x = self._enter(ids)
        for layer in self.layers:
            x = x + layer(x) if self.kind == "plain" else layer(x)
        return self.read(x if self.kind == "plain" else x.mean(-2))

    @torch.no_grad()
    def gain(self, ids: Tensor) -> float:
        """The largest absolute row or column sum of the product of all res matrices, as a mean over tokens."""
        if self.kind == "plain":
            return 1.0
        x, product = self._enter(ids), torch.eye(self.expand.n, device=ids.device)
        for layer in self.layers:
            product, x = product @ layer.gates(x)[2], layer(x)
        return torch.maximum(*(product.abs().sum(dim).amax(-1) for dim in (-1, -2))).mean().item()
