"""What an mHC call consists of: its options, tensors and results, and the sizes and strides that the kernels take.

The names of the fields in the groups are also those of the operators' parameters, which saved graphs contain.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ckbook.base.integers import next_power_of_2
from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch

from ..indexing import walk
from ..planning import TensorView, merge_dims, optional_view, view_of

MIN_DOT_SIDE = 16
"""The shortest side of a block that `tl.dot` takes on every GPU."""


# Options

BATCH_INVARIANT = "batch_invariant"
"""The schedule that ``batch_invariant=True`` asks for. As a schedule, it needs no place in the operators' schemas."""


class Options(NamedTuple):
    """The options of `mhc.pre`, and of the calls that contain it."""

    iters: int
    eps: float
    norm_eps: float
    post_mult: float
    schedule: str


class ProjectOptions(NamedTuple):
    """The options of `mhc.project`."""

    alphas: tuple[float, ...]
    """The scales of the pre, post and res logits, already divided by r."""
    shift: float
    """A bias that is one number."""
    norm_eps: float | None
    """None if there is no norm."""


class Wanted(NamedTuple):
    """Which of the large gradients to compute. That of the norm's weight comes with that of the weight."""

    wants_x: bool
    wants_weight: bool


# Groups of tensors, and their views. The views are a plan's key, so every tensor has one, even if the plan never reads
# it: a compiled kernel is specialised on the type and the alignment of each of its pointers.


class ParameterViews(NamedTuple):
    weight: TensorView
    scale: TensorView
    bias: TensorView
    norm_weight: TensorView | None


class Parameters(NamedTuple):
    """What a connection learns."""

    weight: Tensor
    scale: Tensor
    bias: Tensor
    norm_weight: Tensor | None

    def views(self) -> ParameterViews:
        return ParameterViews(
            view_of(self.weight), view_of(self.scale), view_of(self.bias), optional_view(self.norm_weight)
        )

    def for_kernels(self) -> "Parameters":
        """The kernels take strides only for the weight. The small tensors must be contiguous."""
        return Parameters(self.weight, self.scale.contiguous(), self.bias.contiguous(), contiguous(self.norm_weight))


class UpdateViews(NamedTuple):
    f: TensorView
    post: TensorView
    res: TensorView


class Update(NamedTuple):
    """What the update y = res^T x + post f^T needs besides the streams."""

    f: Tensor
    post: Tensor
    res: Tensor

    def views(self) -> UpdateViews:
        return UpdateViews(view_of(self.f), view_of(self.post), view_of(self.res))

    def for_kernels(self) -> "Update":
        """The kernels take strides only for f. The gates must be contiguous."""
        return Update(self.f, self.post.contiguous(), self.res.contiguous())


class IncomingViews(NamedTuple):
    du: TensorView
    dpost: TensorView
    dres: TensorView | None
    g: TensorView | None
    res: TensorView | None


class Incoming(NamedTuple):
    """The gradients that reach the backward of `pre`. Those that may be None depend on the call:

    - `mhc.pre` and `mhc.head` give dres.
    - `mhc.post_pre` gives dres, and g. That is a gradient of the same streams, so it is simply added to dx.
    - `mhc.around` gives g and res. There g is the gradient of res^T x, from which come both dres and a term of dx.
    """

    du: Tensor
    dpost: Tensor
    dres: Tensor | None
    g: Tensor | None
    res: Tensor | None

    def views(self) -> IncomingViews:
        return IncomingViews(
            view_of(self.du),
            view_of(self.dpost),
            optional_view(self.dres),
            optional_view(self.g),
            optional_view(self.res),
        )


# Results


class PreResults(NamedTuple):
    u: Tensor
    post: Tensor
    res: Tensor
    stats: Tensor
    """For the backward pass: each token's z and 1 / RMS."""

    @classmethod
    def empty(cls, x: Tensor, logits: int) -> "PreResults":
        """For the head, which has one logit for each stream, post and res have no elements."""
        *leading, streams, columns = x.shape
        gates = streams if logits > streams else 0
        return cls(
            u=x.new_empty(*leading, columns),
            post=empty_fp32(x, *leading, gates),
            res=empty_fp32(x, *leading, gates, gates),
            stats=empty_fp32(x, *leading, pad_logits(logits)),
        )


class ProjectResults(NamedTuple):
    logits: Tensor
    stats: Tensor

    @classmethod
    def empty(cls, x: Tensor, logits: int) -> "ProjectResults":
        leading = x.shape[:-2]
        return cls(empty_fp32(x, *leading, logits), empty_fp32(x, *leading, pad_logits(logits)))


class ProjectionGradients(NamedTuple):
    """The gradients of the streams and of the `Parameters`."""

    x: Tensor
    weight: Tensor
    scale: Tensor
    bias: Tensor
    norm_weight: Tensor

    @classmethod
    def empty_for_pre(cls, x: Tensor, parameters: Parameters, wanted: Wanted) -> "ProjectionGradients":
        return cls(
            x=_empty_gradient(x, x, wanted.wants_x),
            weight=_empty_gradient(parameters.weight, x, wanted.wants_weight),
            scale=_empty_gradient(parameters.scale, x),
            bias=_empty_gradient(parameters.bias, x),
            norm_weight=_empty_gradient(parameters.norm_weight, x, wanted.wants_weight),
        )

    @classmethod
    def empty_for_project(cls, x: Tensor, weight: Tensor, wanted: Wanted) -> "ProjectionGradients":
        """`mhc.project` takes its scales as numbers, and its norm has no weight."""
        return cls(
            x=_empty_gradient(x, x, wanted.wants_x),
            weight=_empty_gradient(weight, x, wanted.wants_weight),
            scale=empty_fp32(x, 0),
            bias=empty_fp32(x, weight.shape[0]),
            norm_weight=empty_fp32(x, 0),
        )


class UpdateGradients(NamedTuple):
    x: Tensor
    f: Tensor
    post: Tensor
    res: Tensor

    @classmethod
    def empty(cls, x: Tensor | None, f: Tensor, post: Tensor, res: Tensor | None) -> "UpdateGradients":
        return cls(_empty_gradient(x, f), _empty_gradient(f, f), _empty_gradient(post, f), _empty_gradient(res, f))


def _empty_gradient(tensor: Tensor | None, otherwise_like: Tensor, wanted: bool = True) -> Tensor:
    """An operator cannot return None, so a gradient that is not wanted has no elements."""
    if tensor is None or not wanted:
        return otherwise_like.new_empty(0)
    return tensor.new_empty(tensor.shape)


def contiguous(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


def packed(tensor: Tensor) -> Tensor:
    """The tensor if it is contiguous and starts at a multiple of 16 bytes, and otherwise a copy that is."""
    if tensor.is_contiguous() and tensor.data_ptr() % 16 == 0:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def empty_fp32(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.float32)


def empty_dot_operand(x: Tensor, *shape: int) -> Tensor:
    """Room for fp32 numbers in the form that `precise_dot` multiplies with the streams x.

    That is fp32 for fp32 streams. For 16-bit streams it is two bf16 numbers for each, a high and a low one.
    """
    if x.dtype == torch.float32:
        return empty_fp32(x, *shape)
    return x.new_empty((2, *shape), dtype=torch.bfloat16)


# Sizes and strides


class Sizes(NamedTuple):
    """All that the choice of blocks depends on. In the kernels, the first four are T, N, C and M."""

    tokens: int
    streams: int
    columns: int
    logits: int
    dtype: torch.dtype
    processor: Processor
    batch_invariant: bool = False
    """If so, no choice that changes the order of a sum may depend on the tokens."""

    @classmethod
    def of(cls, x: TensorView, processor: Processor, logits: int = 0) -> "Sizes":
        *leading, streams, columns = x.shape
        return cls(math.prod(leading), streams, columns, logits, x.dtype, processor)

    @property
    def padded_streams(self) -> int:
        """N_PAD."""
        return next_power_of_2(self.streams)

    @property
    def padded_logits(self) -> int:
        """M_PAD."""
        return pad_logits(self.logits)

    @property
    def is_head(self) -> bool:
        """The head is `pre` with only the pre gate, so it has one logit for each stream."""
        return self.logits == self.streams

    def kernel_arguments(self) -> dict[str, int]:
        """The sizes that most kernels take."""
        return {"T": self.tokens, "N": self.streams, "C": self.columns, "M": self.logits, "M_PAD": self.padded_logits}


def pad_logits(logits: int) -> int:
    """The width of a row of stats: a power of two with room for the logits and for 1 / RMS."""
    return max(MIN_DOT_SIDE, next_power_of_2(logits + 1))


Strides = tuple[int, ...] | None


def stream_strides(x: TensorView | None) -> Strides:
    """How a kernel finds the elements of a tensor [..., N, C]. None if it is contiguous, or absent.

    It is the column stride, the stream stride and then the `walk` of the leading dimensions, in one flat tuple.
    """
    if x is None or _is_contiguous(x):
        return None
    *token_strides, stream_stride, column_stride = x.strides
    return column_stride, stream_stride, *walk(x.shape[:-2], token_strides)


def row_strides(f: TensorView | None) -> Strides:
    """The same for a tensor [..., C], which the kernels address as a single stream."""
    if f is None or _is_contiguous(f):
        return None
    *token_strides, column_stride = f.strides
    stream_stride = f.shape[-1] * column_stride
    return column_stride, stream_stride, *walk(f.shape[:-1], token_strides)


def tma_strides(x: TensorView) -> tuple[int, int, int] | None:
    """The strides of a 16-bit tensor [..., N, C] as [T, N, C], or None if TMA cannot read it.

    TMA needs contiguous rows that start at multiples of 16 bytes, and one stride from each token to the next.
    """
    *leading, streams, columns = x.shape
    *leading_strides, stream_stride, column_stride = x.strides
    _, token_strides = merge_dims(leading, leading_strides)
    # The stride of a dimension of length 1 can be anything, and is never used.
    stream_stride = stream_stride if streams > 1 else columns
    token_stride = token_strides[0] if math.prod(leading) > 1 else streams * columns
    are_aligned = x.aligned and all(stride > 0 and stride % 8 == 0 for stride in (token_stride, stream_stride))
    if are_aligned and column_stride == 1 and len(token_strides) == 1:
        return token_stride, stream_stride, 1
    return None


def as_one_stream(f: TensorView) -> TensorView:
    """A tensor [..., C] as [..., 1, C]."""
    return f._replace(shape=(*f.shape[:-1], 1, f.shape[-1]), strides=(*f.strides[:-1], 0, f.strides[-1]))


def _is_contiguous(view: TensorView) -> bool:
    if math.prod(view.shape) <= 1:
        return True
    _, merged_strides = merge_dims(view.shape, view.strides)
    return merged_strides == (1,)


# Launches

Launch = Callable[..., None]
"""It is called with a kernel's tensors, in the kernel's order. The other arguments are fixed in the plan."""


class PrePlan(Protocol):
    """The plan of `mhc.pre` or `mhc.post_pre`. There is one kind for each schedule."""

    def run(self, x: Tensor, update: Update | None, parameters: Parameters) -> tuple[Tensor, PreResults]:
        """Return the streams after the update, if there is one, and their `PreResults`."""


def plan_launch(kernel: Any, programs: int, /, **fixed: object) -> Launch:
    """A `RepeatedLaunch`. With no programs, as for no tokens, nothing is compiled or launched."""
    if programs == 0:
        return lambda *_tensors: None
    return RepeatedLaunch(kernel, programs, **fixed)
