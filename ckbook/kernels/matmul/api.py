"""The public functions `gemm` and `gemm_config`."""

from collections.abc import Mapping

import torch
import triton

from ckbook.runtime.replay import Replay
from ckbook.runtime.torch_internals import may_autocast

from ..call_cache import once_per_kind
from ..dispatch import autocast, check_tensor, needs_no_operator
from . import operators
from .problem import GemmOptions
from .tuning import GemmConfig, pack_config

ConfigLike = GemmConfig | Mapping[str, int | str | bool]


def gemm(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    bias: torch.Tensor | None = None,
    epilogue: str | triton.JITFunction | None = None,
    out: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    tile_map: str = "auto",
    config: ConfigLike | None = None,
    allow_tf32: bool | None = None,
) -> torch.Tensor:
    """``epilogue(a @ b.T + bias)``: CK's tiled GEMM with an element function on C.

    Unlike CK's, it takes any sizes and strides, and its "xcd" map is valid on every grid. Neither operand is copied.
    Sums are kept in fp32 (int32 for int8), and the result is rounded once. For a backward pass, "gelu" and "silu" keep
    a second tensor like the result.

    Args:
        a: [..., M, K]; fp32, fp16, bf16 or int8. Under autocast, floating operands are cast as for ``linear``.
        b: [N, K], as in CK and ``torch.nn.functional.linear``; of ``a``'s type.
        bias: [N]; fp32, fp16 or bf16. With int8 operands it may also be int32.
        epilogue: "relu", "gelu" (the erf form), "silu", or your own ``@triton.jit`` function. Yours must work element
            by element, because it is given the accumulator in pieces. These are fp32, or int32 for int8 operands
            without a floating bias. Your own function has no gradient, and is a graph break for ``torch.compile``.
        out: where to write the result, with any strides. It must not overlap an input or itself, and it takes no part
            in autograd.
        out_dtype: the result's type: fp32, fp16 or bf16, and for int8 operands also int32. By default it is ``a``'s
            type, or int32 for int8.
        tile_map: which block computes which tile: "column_major", "row_major", "grouped", "xcd" or "auto". "auto" is
            the grouped map, except on a GPU with chiplets. There it is the map that the cache model rates best for
            their number.
        config: the tile sizes, as a `GemmConfig` or a dict of its fields. By default a rule chooses them, without
            trial runs. `gemm_config` tells what it would choose.
        allow_tf32: whether fp32 operands may be cut to tf32. By default a GPU follows
            ``torch.set_float32_matmul_precision``, so fp32 is true fp32 unless you have changed that setting. A CPU
            models tf32 only if this is True.
    """
    options, run = _prepare(a, b, bias, out, epilogue, out_dtype, tile_map, config, allow_tf32)
    if run is not None:
        return run(a, b, bias)
    a, b = autocast(a, b)
    if out is None:
        return operators.gemm(a, b, bias, options)
    operators.gemm_out(out, a, b, bias, options)
    return out


@once_per_kind
def _prepare(
    a: torch.Tensor,
    b: torch.Tensor,
    bias: torch.Tensor | None,
    out: torch.Tensor | None,
    epilogue: str | triton.JITFunction | None,
    out_dtype: torch.dtype | None,
    tile_map: str,
    config: ConfigLike | None,
    allow_tf32: bool | None,
) -> tuple[GemmOptions, Replay | None]:
    """Check a call of `gemm`. Return its options and, unless it needs the operator, a function that runs it."""
    check_tensors(a, b, bias, out)
    options = checked_options(epilogue, out_dtype, tile_map, config, allow_tf32)
    if out is None and needs_no_operator(a, b, bias) and not may_autocast():
        return options, Replay(lambda a, b, bias: operators.run_gemm(a, b, bias, options))
    return options, None


def gemm_config(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    out_dtype: torch.dtype | None = None,
    config: ConfigLike | None = None,
    allow_tf32: bool | None = None,
) -> GemmConfig:
    """The configuration that `gemm` would run for these arguments. Nothing is run.

    On Hopper, `gemm` may compute C as two bands of rows. The configuration is then that of the first band.
    """
    check_tensors(a, b, bias=None, out=None)
    options = checked_options(None, out_dtype, "auto", config, allow_tf32)
    return operators.plan_for(a, b, None, None, options).config


# The Python types are checked here, because the messages of PyTorch's dispatcher would be less clear.


def check_tensors(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, out: torch.Tensor | None) -> None:
    check_tensor(a, "a")
    check_tensor(b, "b")
    if bias is not None:
        check_tensor(bias, "bias")
    if out is not None:
        check_tensor(out, "out")


def checked_options(
    epilogue: str | triton.JITFunction | None,
    out_dtype: torch.dtype | None,
    tile_map: str,
    config: ConfigLike | None,
    allow_tf32: bool | None,
) -> GemmOptions:
    if not (epilogue is None or isinstance(epilogue, (str, triton.KernelInterface))):
        raise TypeError(f"epilogue must be a name or a function decorated with @triton.jit, not {epilogue!r}")
    if not (out_dtype is None or isinstance(out_dtype, torch.dtype)):
        raise TypeError(f"out_dtype must be a torch.dtype, not {out_dtype!r}")
    if not isinstance(tile_map, str):
        raise TypeError(f"tile_map must be the name of a map, such as 'grouped', not {tile_map!r}")
    packed_config = None if config is None else pack_config(_as_config(config))
    return GemmOptions(epilogue, out_dtype, tile_map, packed_config, allow_tf32)


def _as_config(config: ConfigLike) -> GemmConfig:
    if isinstance(config, Mapping):
        return GemmConfig(**config)  # type: ignore[arg-type]
    if not isinstance(config, GemmConfig):
        raise TypeError(f"config must be a GemmConfig or a dict of its fields, not {type(config).__name__}")
    return config
