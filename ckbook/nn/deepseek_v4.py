"""The mHC modules of transformers' DeepSeek-V4, on ckbook's kernels.

They keep the stock names, because transformers finds some modules by the name of their class.
"""

import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor
from transformers.models.deepseek_v4 import modeling_deepseek_v4 as stock

from ckbook.kernels import mhc

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
# The arguments that the stock layer names, after self, hidden_states and input_ids. It hands them all to attention.
_ATTENTION_DEFAULTS = {
    name: parameter.default
    for name, parameter in list(inspect.signature(stock.DeepseekV4DecoderLayer.forward).parameters.items())[3:]
    if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
}


def _norm_eps(module: Any) -> float:
    norm = module.input_norm
    return norm.eps if hasattr(norm, "eps") else norm.variance_epsilon  # the name depends on the release


class DeepseekV4HyperConnection(stock.DeepseekV4HyperConnection):
    def forward(self, hidden_streams: Tensor, sublayer: Callable[[Tensor], Tensor] | None = None) -> Any:
        """The stock (post, comb, collapsed) or, given a sublayer, the new streams."""
        arguments = (hidden_streams, self.fn, self.scale, self.base)
        options: dict[str, Any] = {"iters": self.hc_sinkhorn_iters, "eps": self.hc_eps, "norm_eps": _norm_eps(self)}
        if sublayer is not None:
            return mhc.around(sublayer, *arguments, **options)
        collapsed, post, comb = mhc.pre(*arguments, **options)
        return post, comb, collapsed


class DeepseekV4HyperHead(stock.DeepseekV4HyperHead):
    def forward(self, x: Tensor) -> Tensor:
        return mhc.head(x, self.hc_fn, self.hc_scale, self.hc_base, eps=self.eps, norm_eps=_norm_eps(self))


def _join(connection: Any, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
    """A hook expects the stock arguments and results, so a connection that has one runs as two operations."""
    if not any(getattr(connection, hooks) for hooks in _HOOKS):
        return connection(x, sublayer)
    post, comb, collapsed = connection(x)
    return mhc.post(x, sublayer(collapsed), post, comb)


class DeepseekV4DecoderLayer(stock.DeepseekV4DecoderLayer):
    def forward(self, hidden_states: Tensor, input_ids: Tensor | None = None, *args: Any, **kwargs: Any) -> Tensor:
        kwargs = _ATTENTION_DEFAULTS | dict(zip(_ATTENTION_DEFAULTS, args, strict=False)) | kwargs
        hidden_states = _join(
            self.attn_hc, hidden_states, lambda u: self.self_attn(self.input_layernorm(u), **kwargs)[0]
        )
        return _join(
            self.ffn_hc, hidden_states, lambda u: self.mlp(self.post_attention_layernorm(u), input_ids=input_ids)
        )


REPLACEMENTS: dict[type, type] = {
    stock.DeepseekV4HyperConnection: DeepseekV4HyperConnection,
    stock.DeepseekV4HyperHead: DeepseekV4HyperHead,
    stock.DeepseekV4DecoderLayer: DeepseekV4DecoderLayer,
}
