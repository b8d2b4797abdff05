"""The public functions: `reduce`, what it would do, and its two calls on their own.

They check the Python types of their arguments, where the message can be clearer than that of PyTorch's dispatcher.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from ckbook.base.chips import architecture
from ckbook.layout.ck_models.reduction import ReduceConfig, WorkspaceLayout
from ckbook.layout.ck_models.reduction.config import as_config
from ckbook.layout.ck_models.reduction.problem import reduced_dims
from ckbook.runtime.devices import processor, processor_of
from ckbook.runtime.replay import Replay

from ..call_cache import once_per_kind
from ..dispatch import check_tensor, needs_no_operator, recording, unobserved
from ..planning import contiguous_view, view_of
from . import operators
from .operations import (
    Reduction,
    accumulator_dtype,
    check_op,
    check_request,
    check_scaling,
    index_dtype,
    result_dtype,
)
from .plan import FirstCallOptions, ReduceOptions, SecondCallOptions, plan_first_call, plan_reduce
from .problem import result_shape, row_length
from .workspace import Partials, workspace_layout

Dims = Sequence[int] | int | None
Config = ReduceConfig | str | dict[str, Any] | None

# 256 threads share one row, and each takes 8 elements in a step.
_DEFAULT_FIRST_CALL = ReduceConfig(block_size=256, m_cluster=1, k_cluster=256, m_slice=1, k_slice=8, kind="first_call")


def reduce(
    x: Tensor,
    op: str | Reduction,
    dims: Dims = None,
    *,
    keepdim: bool = False,
    indices: bool = False,
    propagate_nan: bool = True,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
    out_dtype: torch.dtype | None = None,
    method: str = "auto",
    config: Config = None,
) -> Any:
    """Reduce ``x`` over ``dims``: ``alpha * op(x) + beta * out``. With ``indices``, returns (values, indices).

    Unlike in CK, identities are infinite, so the max of a row of -inf is -inf; the first NaN wins, not the last; and
    beta with indices is refused, not ignored.

    Args:
        x: of rank 0 to 16 and with any strides; it is not copied. Floating, integer or bool.
        op: "sum", "mean", "prod", "min", "max", "absmax", "norm1", "norm2", or a `Reduction` of your own. Yours has no
            gradient, and is a graph break for ``torch.compile``.
        dims: in any order; None for all, and an empty list for none.
        indices: for min, max and absmax. An index is flat over ``dims``, taken in rising order, and ties go to the
            lowest. It is int32, or int64 from 2^31 reduced elements.
        propagate_nan: whether min, max and absmax let the first NaN win, or skip every NaN. A row with nothing left
            gives the identity and index 0. Sums and products always propagate.
        beta: needs ``out``, whose old value is read only if beta is not 0.
        out: for the values or, with ``indices``, a pair. It must not overlap ``x``, and takes no part in autograd.
        out_dtype: by default that of ``x``. Integers give int64, but their own type for min and max, and float32 for
            mean and norm2. The accumulator is fp32, or wider if ``x`` or the result is.
        method: "threadwise", "blockwise", "two_call", "atomic" (for additions; its last bits vary) or "auto".
        config: one of CK's instances, as a `ReduceConfig`, a dict of its fields, or a type string.
    """
    options, float_beta, run = _prepare(
        x, op, dims, keepdim, indices, propagate_nan, alpha, beta, out, out_dtype, method, config
    )
    if run is not None:
        return run(x)
    index: Tensor | None
    if out is None:
        values, index = operators.reduce(x, options, indices, out_dtype)
    else:
        values, index = out if isinstance(out, tuple | list) else (out, None)
        if indices and index is None:
            index = values.new_empty(values.shape, dtype=index_dtype(row_length(x.shape, options.dims)))
        operators.reduce_out(values, index, float_beta, x, options)
    return (values, index) if indices else values


@once_per_kind
def _prepare(
    x: Tensor,
    op: str | Reduction,
    dims: Dims,
    keepdim: bool,
    indices: bool,
    propagate_nan: bool,
    alpha: float,
    beta: float,
    out: Tensor | tuple[Tensor, Tensor] | None,
    out_dtype: torch.dtype | None,
    method: str,
    config: Config,
) -> tuple[ReduceOptions, float, Replay | None]:
    """Check a call of `reduce`. Return its options, beta and, unless it needs the operator, a function that runs it."""
    float_beta = _as_float(beta, "beta")
    _check_arguments(x, op, out_dtype, keepdim=keepdim, indices=indices, propagate_nan=propagate_nan)
    _check_method(method)
    options = ReduceOptions(
        op=op,
        dims=tuple(reduced_dims(dims, x.dim())),
        propagate_nan=propagate_nan,
        alpha=_as_float(alpha, "alpha"),
        method=method,
        config=_type_string(config),
        keepdim=keepdim,
    )
    values, _ = _unpack_out(out, out_dtype, indices, float_beta)
    if not x.is_floating_point():
        # The operator gets floats, and 2^53 + 1 has become 2^53 by then. An integer result needs them as given.
        wanted_dtype = out_dtype if values is None else values.dtype
        check_scaling(alpha, beta, indices, result_dtype(x.dtype, op, wanted_dtype))

    def run(x: Tensor) -> Any:
        values, index = operators.run_reduce(x, options, indices, out_dtype)
        return (values, index) if indices else values

    return options, float_beta, Replay(run) if out is None and needs_no_operator(x) else None


@dataclass(frozen=True, repr=False)
class Explanation:
    """What `explain_reduce` returns: the method of a reduction, the reason for it, and the sizes of its launch."""

    method: str
    reason: str
    shape: tuple[int, int]
    """M results, each of K elements."""
    tile: tuple[int, int]
    """The rows, and the elements of each, that a program covers in one step."""
    parts: int
    """The number of programs that share a row."""
    programs: int
    workspace: WorkspaceLayout | None

    def __repr__(self) -> str:
        workspace = f"{self.workspace.size:,} bytes" if self.workspace else "none"
        return (
            f"{self.method}, because {self.reason}.\n"
            f"M x K: {self.shape[0]:,} x {self.shape[1]:,}. Tile: {self.tile[0]:,} x {self.tile[1]:,}. Programs: "
            f"{self.programs:,}, with {self.parts:,} sharing each row. Workspace: {workspace}."
        )


def explain_reduce(
    x: Tensor,
    op: str | Reduction,
    dims: Dims = None,
    *,
    indices: bool = False,
    out_dtype: torch.dtype | None = None,
    method: str = "auto",
    config: Config = None,
    arch: str | None = None,
) -> Explanation:
    """What `reduce` would do, and why. Nothing is run, so ``x`` may be a meta tensor.

    ``arch``, such as "sm90" or "gfx942", asks about that GPU in place of the device of ``x``.
    """
    _check_arguments(x, op, out_dtype, indices=indices)
    _check_method(method)
    options = ReduceOptions(op, tuple(reduced_dims(dims, x.dim())), method=method, config=_type_string(config))
    if arch is None and x.is_meta:
        raise ValueError("a meta tensor is on no processor; name one, such as arch='sm90'")
    target = processor(x.device) if arch is None else processor_of(architecture(arch))
    plan = plan_reduce(view_of(x), options, indices, out_dtype, target)
    choice = plan.choice
    return Explanation(
        method=choice.method,
        reason=choice.reason,
        shape=(plan.problem.m, plan.problem.k),
        tile=(choice.rows.size, choice.k_tile.size * choice.k_tile.unroll),
        parts=choice.parts,
        programs=choice.programs,
        workspace=plan.workspace,
    )


def reduce_first_call(
    x: Tensor,
    op: str | Reduction,
    dims: Dims = None,
    *,
    keepdim: bool = False,
    indices: bool = False,
    propagate_nan: bool = True,
    out_dtype: torch.dtype | None = None,
    config: Config = None,
) -> Partials:
    """Apply the input function, and reduce each row to a few partial results. The arguments are `reduce`'s.

    Rows are shared among up to 128 programs by CK's rule, for ``config``'s tile; by default that is 1 x 2,048.
    """
    _check_arguments(x, op, out_dtype, keepdim=keepdim, indices=indices, propagate_nan=propagate_nan)
    if recording(x):
        raise ValueError("the separate calls have no gradient; use reduce(method='two_call'), or detach x")
    dims = tuple(reduced_dims(dims, x.dim()))
    shape = result_shape(x.shape, dims, keepdim)
    length = row_length(x.shape, dims)
    dtype = result_dtype(x.dtype, op, out_dtype)
    acc = accumulator_dtype(x.dtype, op, dtype)
    instance = _DEFAULT_FIRST_CALL if config is None else as_config(config)
    check_request(op, length, indices, "two_call")

    options = FirstCallOptions(op, dims, indices, propagate_nan, acc, instance.type_string)
    parts, _ = instance.split(length)
    workspace_bytes = workspace_layout(shape, parts, acc, length, indices).size
    if x.is_cpu and unobserved(x):
        # The operator checks the CPU limit too, but only after the workspace has been allocated.
        workspace_view = contiguous_view((workspace_bytes,), torch.uint8, x.device)
        plan = plan_first_call(view_of(x), workspace_view, options, processor(x.device))
        plan.call.check_cpu_time()
    workspace = x.new_empty(workspace_bytes, dtype=torch.uint8)
    operators.first_call(workspace, x, options)
    return Partials(workspace, op, shape, parts, length, acc, dtype, indices, propagate_nan)


def reduce_second_call(
    partials: Partials,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Tensor | tuple[Tensor, Tensor] | None = None,
    out_dtype: torch.dtype | None = None,
    config: Config = None,
) -> Any:
    """Combine the partial results, carrying their indices, and apply the result function. Returns as `reduce` does."""
    if not isinstance(partials, Partials):
        raise TypeError(f"the second call takes the Partials that a first call returns, not {type(partials).__name__}")
    options = SecondCallOptions(
        op=partials.op,
        parts=partials.parts,
        length=partials.length,
        acc=partials.acc_dtype,
        propagate_nan=partials.propagate_nan,
        alpha=_as_float(alpha, "alpha"),
        beta=_as_float(beta, "beta"),
        config=_type_string(config),
    )
    workspace = partials.workspace
    indices = partials.has_indices

    _check_out_dtype(out_dtype)
    values, index = _unpack_out(out, out_dtype, indices, beta)
    if values is None:
        values = workspace.new_empty(partials.shape, dtype=out_dtype or partials.out_dtype)
    if indices and index is None:
        index = workspace.new_empty(partials.shape, dtype=index_dtype(options.length))
    check_scaling(alpha, beta, indices, result_dtype(options.acc, options.op, values.dtype))
    operators.check_results(values, index, tuple(partials.shape), options.length, workspace.device)
    if options.op in ("mean", "norm2") and not options.acc.is_floating_point:
        raise TypeError(f"the partial results of {options.op} must be floating, not {options.acc}")

    operators.second_call(values, index, workspace, options)
    return (values, index) if indices else values


def _check_arguments(x: object, op: object, out_dtype: object, **flags: object) -> None:
    check_tensor(x, "x")
    check_op(op)
    for name, value in flags.items():
        if not isinstance(value, bool):
            raise TypeError(f"{name} must be True or False, not {value!r}")
    _check_out_dtype(out_dtype)


def _check_out_dtype(out_dtype: object) -> None:
    if not (out_dtype is None or isinstance(out_dtype, torch.dtype)):
        raise TypeError(f"out_dtype must be a torch.dtype, not {out_dtype!r}")


def _check_method(method: object) -> None:
    if not isinstance(method, str):
        raise TypeError(f"method must be a name such as 'two_call', not {method!r}")


def _as_float(value: object, name: str) -> float:
    if not isinstance(value, int | float | Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float") from None


def _type_string(config: Config) -> str | None:
    """The config in the form that an operator's schema can carry. Text is parsed later, once for each plan."""
    if config is None:
        return None
    if isinstance(config, str) and config != "":
        return config
    return as_config(config).type_string


def _unpack_out(
    out: Tensor | tuple[Tensor, Tensor] | None, out_dtype: torch.dtype | None, indices: bool, beta: float
) -> tuple[Tensor | None, Tensor | None]:
    """``out`` as a tensor for the values and one for the indices. Either may be None."""
    if out is None:
        if beta != 0:
            why = "must be 0 with indices" if indices else "multiplies the old value of out, so it needs out="
            raise ValueError(f"beta = {beta} {why}")
        return None, None
    if isinstance(out, tuple | list):
        if not indices or len(out) != 2:
            raise TypeError("out must be a tensor or, with indices=True, a pair of tensors: (values, indices)")
        values, index = out
        check_tensor(index, "out")
    else:
        values = out
        index = None
    check_tensor(values, "out")
    if out_dtype not in (None, values.dtype):
        raise TypeError(f"out is {values.dtype} but out_dtype is {out_dtype}")
    return values, index
