"""Right arithmetic for the formats that NumPy lacks.

Triton's interpreter keeps bf16 and fp8 values as unsigned integers and computes on those bits. The patches here widen
such operands to fp32, compute, and round the result back as a GPU does.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import TensorHandle

# Triton's name of a format: its torch type, and the integer type that holds its bits.
_NARROW: dict[str, tuple[torch.dtype, torch.dtype]] = {
    "bf16": (torch.bfloat16, torch.uint16),
    "fp8e4nv": (torch.float8_e4m3fn, torch.uint8),
    "fp8e5": (torch.float8_e5m2, torch.uint8),
}
_ARITHMETIC = ("binary_op", "unary_op", "create_fma", "create_clampf")
_TF32_BITS = np.uint32(0xFFFFE000)  # sign, exponent and the ten leading bits of the fraction


def patch_numerics(scope: Any) -> None:
    """Install the patches; ``scope.restore()`` removes them."""
    builder = interpreter.InterpreterBuilder
    for name in _ARITHMETIC:
        scope.set_attr(builder, name, _in_fp32(getattr(builder, name)))
    scope.set_attr(builder, "cast_impl", _casting(builder.cast_impl))
    scope.set_attr(builder, "create_fp_to_fp", _casting(builder.create_fp_to_fp))
    scope.set_attr(builder, "create_dot", _dot)
    scope.set_attr(builder, "get_bf16", lambda _, value: _narrow(np.array([value]), tl.bfloat16))
    folds = interpreter.ReduceScanOpInterface
    scope.set_attr(folds, "apply", _folding_in_fp32(folds.apply))
    # The default precision of a dot depends on the GPU, so tf32 is modelled only where a kernel names it.
    shared = interpreter.interpreter_builder
    scope.set_attr(shared, "options", dataclasses.replace(shared.options, default_dot_input_precision="ieee"))


def _is_narrow(value: Any) -> bool:
    return isinstance(value, TensorHandle) and value.dtype.scalar.name in _NARROW


def _widen(value: Any) -> Any:
    if not _is_narrow(value):
        return value
    dtype, _ = _NARROW[value.dtype.scalar.name]
    return TensorHandle(torch.from_numpy(np.array(value.data)).view(dtype).float().numpy(), tl.float32)


def _narrow(data: np.ndarray, to: tl.dtype) -> TensorHandle:
    dtype, bits = _NARROW[to.name]
    values = torch.from_numpy(np.array(data, dtype=np.float32))
    if dtype.itemsize == 1:  # GPUs saturate when they convert to fp8
        values = values.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return TensorHandle(values.to(dtype).view(bits).numpy(), to)


def _in_fp32(operation: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(operation)
    def patched(builder: Any, first: Any, *rest: Any) -> Any:
        narrow = _is_narrow(first)
        result = operation(builder, _widen(first), *map(_widen, rest)) if narrow else operation(builder, first, *rest)
        if result.data.dtype == np.bool_:  # Triton gives a comparison its operands' type, which then spoils a mask
            return TensorHandle(result.data, tl.int1)
        return _narrow(result.data, first.dtype.scalar) if narrow else result

    return patched


def _casting(cast: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(cast)
    def patched(builder: Any, source: Any, to: Any, rounding: Any = None) -> Any:
        if getattr(rounding, "name", None) == "RTZ":  # Triton's own conversion truncates
            return cast(builder, source, to, rounding)
        if to.scalar.name in _NARROW and not _is_other_fp8(source.dtype):
            return _narrow(_widen(source).data, to.scalar)
        if _is_narrow(source) and not _is_other_fp8(to):
            return builder.cast_impl(_widen(source), to)
        return cast(builder, source, to, rounding) if cast.__name__ == "create_fp_to_fp" else cast(builder, source, to)

    return patched


def _is_other_fp8(dtype: tl.dtype) -> bool:
    """Whether this is an fp8 format that is left to Triton's own conversion."""
    return dtype.scalar.is_fp8() and dtype.scalar.name not in _NARROW


def _dot(builder: Any, a: Any, b: Any, acc: Any, precision: Any, *_: Any) -> TensorHandle:
    def operand(handle: Any) -> np.ndarray:
        if _is_other_fp8(handle.dtype):
            return builder.create_fp_to_fp(handle, tl.float32, None).data
        if handle.dtype.scalar.is_fp32() and precision.name == "TF32":
            return (handle.data.view(np.uint32) & _TF32_BITS).view(np.float32)
        return _widen(handle).data

    # fp64 holds every sum of int8 products exactly, and unlike the integer types it goes through BLAS.
    working = np.float32 if acc.data.dtype in (np.float16, np.float32) else np.float64
    product = operand(a).astype(working, copy=False) @ operand(b).astype(working, copy=False)
    return TensorHandle(product.astype(acc.data.dtype, copy=False) + acc.data, acc.dtype.scalar)


def _folding_in_fp32(apply: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the entry to reductions and scans, which takes one block or a tuple of them."""

    @functools.wraps(apply)
    def patched(fold: Any, blocks: Any) -> Any:
        if not isinstance(blocks, tuple):
            return patched(fold, (blocks,))[0]
        results = apply(fold, tuple(block.to(tl.float32) if _is_narrow(block.handle) else block for block in blocks))
        return tuple(
            result.to(block.dtype) if _is_narrow(block.handle) else result
            for result, block in zip(results, blocks, strict=True)
        )

    return patched
