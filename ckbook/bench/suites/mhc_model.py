"""A whole model: transformers' DeepSeek-V4 with random weights, stock beside patched. A shape is (batch, length, C)."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ckbook import nn
from ckbook.hardware import Work

from ..case import Case, Contender
from ..shapes import Shape
from .mhc_libraries import STREAMS

# What differs from transformers' default config, which is that of DeepSeek-V4-Flash, so that one GPU can train it.
# The layers route each token by its id, as that model's first layers do. With a learned router, a rounding error can
# send a token to another expert, and the two models could not be compared token by token.
CONFIG: dict[str, Any] = {"num_hidden_layers": 4, "n_routed_experts": 8, "mlp_layer_types": ["hash_moe"] * 4}

_SHAPE = (16, 512, 4096)
_TOLERANCE = 0.06  # both models round to bf16 after every step, each in its own way
_GIB = 2**30

Model = Any
Call = Callable[[], Tensor]
Job = Callable[[Model, Tensor], Call]
"""Given a model and token ids, it returns the call that is timed."""


def jobs() -> list[Case]:
    batch, length, _ = _SHAPE
    return [
        _case("training step", _training_step, batch * length, memory_bytes=_GIB),
        _case("prefill", _prefill, batch * length),
        _case("decoding step", _decoding_step, batch),
    ]


def _training_step(model: Model, ids: Tensor) -> Call:
    """Forward and backward, with no optimiser. The gradient that is checked has come back through every layer."""
    names, parameters = zip(*model.named_parameters(), strict=True)
    checked = names.index("model.layers.0.self_attn.o_b_proj.weight")

    def call() -> Tensor:
        loss = model(ids, labels=ids, use_cache=False).loss
        return torch.autograd.grad(loss, parameters, allow_unused=True)[checked].view(1, -1)

    return call


def _prefill(model: Model, ids: Tensor) -> Call:
    """Fills the cache, and returns the logits of each sequence's next token."""

    @torch.no_grad()
    def call() -> Tensor:
        return model(ids, use_cache=True, logits_to_keep=1).logits[:, 0]

    return call


def _decoding_step(model: Model, ids: Tensor) -> Call:
    """Each call adds one token to every sequence."""
    with torch.no_grad():
        outputs = model(ids, use_cache=True, logits_to_keep=1)
    cache_name = "cache" if "cache" in outputs else "past_key_values"  # it depends on transformers' release
    cache = {cache_name: outputs[cache_name]}

    @torch.no_grad()
    def call() -> Tensor:
        return model(ids[:, -1:], use_cache=True, **cache).logits[:, 0]

    return call


def _case(name: str, job: Job, tokens: int, memory_bytes: int | None = None) -> Case:
    stream_bytes = tokens * STREAMS * _SHAPE[2] * torch.bfloat16.itemsize
    contenders = partial(_contenders, job)
    return Case(name, _SHAPE, "bfloat16", Work(0, stream_bytes), contenders, timing="wall", memory_bytes=memory_bytes)


def _contenders(job: Job, shape: Shape, device: str) -> list[Contender]:
    import transformers

    batch, length, width = shape
    stock = _stock_model(width, device)
    shared_weights = {id(parameter): parameter for parameter in stock.parameters()}
    patched = nn.patch_transformers(copy.deepcopy(stock, shared_weights))
    ids = torch.randint(stock.config.vocab_size, (batch, length), device=device)
    stock_result = job(stock, ids)()

    def expected(rows: Tensor) -> Tensor:
        return stock_result[rows].double()

    version = {"version": transformers.__version__}
    return [
        Contender("stock", job(stock, ids), expected, _TOLERANCE, peer=True, details=version),
        Contender("patched", job(patched, ids), expected, _TOLERANCE),
    ]


def _stock_model(width: int, device: str) -> Model:
    """In bf16, except for the parameters of mHC, which a checkpoint keeps in fp32."""
    import transformers

    config = transformers.DeepseekV4Config(**CONFIG, hidden_size=width)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    # The biases are random so that the gates differ, and a mix-up of them changes the result.
    torch.nn.init.normal_(model.model.hc_head.float().hc_base)
    for layer in model.model.layers:
        for connection in (layer.attn_hc, layer.ffn_hc):
            torch.nn.init.normal_(connection.float().base)
        # A new model's table sends every token to expert 0.
        shuffled_experts = torch.rand(config.vocab_size, config.n_routed_experts, device=device).argsort()
        layer.mlp.gate.tid2eid.copy_(shuffled_experts[:, : config.num_experts_per_tok])
    return model
