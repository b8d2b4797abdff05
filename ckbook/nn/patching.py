"""`patch_transformers`. It imports transformers only once it has been given one of its models."""

from types import MethodType
from typing import Any, TypeVar

import torch

from ckbook.kernels.mhc import checks

Model = TypeVar("Model", bound=torch.nn.Module)


def patch_transformers(model: Model) -> Model:
    """Make a DeepSeek-V4 model of transformers run its mHC on ckbook's kernels. It patches in place, and returns it.

    Only the classes of the decoder layers and the mHC modules change. Parameters, checkpoint keys and hooks stay, and
    so do other models in the process. Patching again changes nothing.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"patch_transformers takes a model, not {type(model).__name__}")
    if not any(kind.__name__ == "DeepseekV4DecoderLayer" for part in model.modules() for kind in type(part).__mro__):
        raise TypeError(
            f"patch_transformers takes a DeepSeek-V4 model of transformers, and {type(model).__name__} has none of its "
            "decoder layers. To give another model mHC, wrap its sublayers in ckbook.nn.HyperConnection"
        )
    from .deepseek_v4 import REPLACEMENTS

    swaps: list[tuple[Any, Any]] = []
    for name, part in model.named_modules():
        for stock, ours in REPLACEMENTS.items():
            if isinstance(part, stock) and not isinstance(part, ours):
                _check(part, name, stock)
                swaps.append((part, ours))
    for part, ours in swaps:
        part.__class__ = ours
        if "_old_forward" in vars(part):  # accelerate's device map has wrapped the stock method
            part._old_forward = MethodType(ours.forward, part)
    return model


def _check(part: Any, name: str, stock: Any) -> None:
    if type(part) is not stock or ("forward" in vars(part) and "_old_forward" not in vars(part)):
        raise TypeError(
            f"{name} is a {type(part).__name__} that something else has changed, and the patch would undo that; "
            "nothing was patched. Patch first, and wrap or shard the model afterwards"
        )
    if hasattr(part, "hc_sinkhorn_iters"):
        checks.stream_count(part.hc_mult)
        checks.iterations(part.hc_sinkhorn_iters)
