"""What a GEMM is asked to do: its options, the checks on its tensors, and the tensors as an M x N x K problem."""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..element_types import MATRIX_FLOATS
from ..indexing import walk
from ..planning import TensorView, index_type, last_offset, merge_dims
from .fast.activations import ACTIVATIONS

TensorOrView = torch.Tensor | TensorView
_LARGEST_TILE_SIDE = 512  # that a `GemmConfig` allows
LEAST_LINE_BYTES = 64
"""A store is slow if it writes fewer neighbouring bytes than this."""


class GemmOptions(NamedTuple):
    """The arguments of `gemm` that are not tensors. Its docstring explains them."""

    epilogue: str | triton.JITFunction | None
    out_dtype: torch.dtype | None
    tile_map: str
    config: tuple[int, ...] | None
    """A `GemmConfig`, as `tuning.pack_config` writes it."""
    allow_tf32: bool | None


# Checks


def check_operands(
    a: TensorOrView, b: TensorOrView, bias: TensorOrView | None, out: TensorOrView | None, options: GemmOptions
) -> tuple[tuple[int, ...], torch.dtype]:
    """Return the shape and the type of C, or raise if the GEMM makes no sense.

    The shape of ``out`` is the caller's to check, since `gemm_permute` gives it another shape than C's.
    """
    for name, other in (("b", b), ("bias", bias), ("out", out)):
        if other is not None and other.device != a.device:
            raise ValueError(f"a is on {a.device} but {name} is on {other.device}; move them to one device")
    if isinstance(options.epilogue, str) and options.epilogue not in ACTIVATIONS:
        names = ", ".join(ACTIVATIONS)
        raise ValueError(f"unknown epilogue {options.epilogue!r}; use {names} or a @triton.jit function")
    return _result_shape(a, b, bias), _result_dtype(a, b, bias, out, options)


def _result_shape(a: TensorOrView, b: TensorOrView, bias: TensorOrView | None) -> tuple[int, ...]:
    if len(a.shape) < 2 or len(b.shape) != 2:
        raise ValueError(f"a must be [..., M, K] and b must be [N, K], but they are {[*a.shape]} and {[*b.shape]}")
    n, k = b.shape
    if a.shape[-1] != k:
        hint = "; b looks like [K, N], so pass b.T" if a.shape[-1] == n else ""
        raise ValueError(f"a {[*a.shape]} and b {[*b.shape]} must end in the same K, since b is [N, K]{hint}")
    if bias is not None and (len(bias.shape) != 1 or bias.shape[0] != n):
        raise ValueError(f"bias must have shape [N] = [{n}], not {[*bias.shape]}")
    return (*a.shape[:-1], n)


def _result_dtype(
    a: TensorOrView, b: TensorOrView, bias: TensorOrView | None, out: TensorOrView | None, options: GemmOptions
) -> torch.dtype:
    if a.dtype != b.dtype:
        raise TypeError(f"a and b must have one dtype, but they are {a.dtype} and {b.dtype}; cast one of them")
    allowed: tuple[torch.dtype, ...]
    if a.dtype in MATRIX_FLOATS:
        default = a.dtype
        allowed = MATRIX_FLOATS
    elif a.dtype == torch.int8:
        default = torch.int32
        allowed = (*MATRIX_FLOATS, torch.int32)
    else:
        raise TypeError(f"gemm multiplies float32, float16, bfloat16 and int8, not {a.dtype}")

    if out is None:
        dtype = options.out_dtype or default
    elif options.out_dtype in (None, out.dtype):
        dtype = out.dtype
    else:
        raise TypeError(f"out is {out.dtype} but out_dtype is {options.out_dtype}")

    if dtype not in allowed:
        raise TypeError(f"with {a.dtype} inputs, the result must be one of {allowed}, not {dtype}")
    if bias is not None and bias.dtype not in allowed:
        raise TypeError(f"with {a.dtype} inputs, bias must be one of {allowed}, not {bias.dtype}")
    if dtype == torch.int32 and bias is not None and bias.dtype in MATRIX_FLOATS:
        raise TypeError(f"an int32 result would cut off a {bias.dtype} bias; pass a floating out_dtype")
    if dtype == torch.int32 and isinstance(options.epilogue, str) and options.epilogue != "relu":
        raise TypeError(f"an int32 result would cut off the values of {options.epilogue}; pass a floating out_dtype")
    return dtype


# The tensors as matrices


class Axis(NamedTuple):
    """The dimensions of a tensor that together count a matrix's rows, or its columns. The innermost comes first.

    A kernel cuts a row number into one digit for each of these dimensions. The row's offset in memory is then the sum
    of each digit times its stride.
    """

    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], strides: tuple[int, ...]) -> "Axis":
        """From dimensions in PyTorch's order, the outermost first."""
        return cls(*merge_dims(shape, strides))

    @property
    def walk(self) -> tuple[int, ...]:
        """The axis as a kernel's argument. See `indexing.walk`."""
        return walk(self.sizes[::-1], self.strides[::-1])

    def cut(self, sizes: tuple[int, ...]) -> "Axis":
        """An axis of one dimension as several, whose ``sizes`` are given innermost first."""
        (stride,) = self.strides
        return Axis(sizes, tuple(stride * math.prod(sizes[:dim]) for dim in range(len(sizes))))

    def reordered(self, order: list[int]) -> "Axis":
        """The axis that counts the same dimensions in ``order``, the outermost first."""
        return Axis.of(tuple(self.sizes[dim] for dim in order), tuple(self.strides[dim] for dim in order))


class Matrix(NamedTuple):
    """An operand [..., rows, columns] as a matrix. Leading dimensions count as rows, whatever their strides."""

    rows: Axis
    columns: int
    column_stride: int
    itemsize: int
    aligned: bool

    @classmethod
    def of(cls, view: TensorView) -> "Matrix":
        rows = Axis.of(view.shape[:-1], view.strides[:-1])
        return cls(rows, view.shape[-1], view.strides[-1], view.dtype.itemsize, view.aligned)

    @property
    def layout(self) -> tuple[int, ...]:
        """The matrix as a kernel's argument: the column stride, and then the walk of the rows."""
        return self.column_stride, *self.rows.walk

    @property
    def transposed(self) -> bool:
        """Whether the elements of a row lie apart in memory, as they do in a column-major matrix."""
        return self.column_stride != 1

    @property
    def largest_index(self) -> int:
        """A bound on the indices and offsets that a kernel forms for this matrix."""
        # A tile at the edge also computes the addresses of its masked elements, up to a whole tile past the end.
        padded_sizes = [size + 1 + _LARGEST_TILE_SIDE for size in (*self.rows.sizes, self.columns)]
        offset = last_offset(padded_sizes, (*self.rows.strides, self.column_stride))
        # Doubling leaves room to round a row or column number up to whole tiles.
        return max(offset, 2 * math.prod(self.rows.sizes), 2 * self.columns)


class Destination(NamedTuple):
    """Where the elements of C go: any strided view with M x N elements, filled in row-major order.

    A permuted result is such a view. Say that C is viewed as (B, S, H, D) and stored as (B, H, S, D). A row number of C
    then has the digits (B, S), and a column number has the digits (H, D). Each digit has a stride, so the offset of an
    element is the offset of its row plus the offset of its column.
    """

    rows: Axis | None
    """None if no dimension of the view ends where a row of C does, as when 6 x 4 is viewed as 4 x 6."""
    columns: Axis
    """If ``rows`` is None, these are the digits of the flat index m x N + n."""
    dtype: torch.dtype
    aligned: bool

    @classmethod
    def of(cls, view: TensorView, n: int) -> "Destination":
        """Divide the dimensions of ``view`` between the rows and the ``n`` columns of C."""
        sizes, strides = merge_dims(view.shape, view.strides)  # the innermost comes first
        for dim, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
            inner = math.prod(sizes[:dim])
            if n == 0 or inner == 0 or n % inner != 0:
                continue
            steps = n // inner  # a row of C takes this many steps along the dimension
            if size % steps == 0:
                # The dimension is cut in two: its inner part counts columns, and its outer part counts rows.
                column_sizes = (*sizes[:dim], steps)
                column_strides = (*strides[:dim], stride)
                row_sizes = (size // steps, *sizes[dim + 1 :])
                row_strides = (stride * steps, *strides[dim + 1 :])
                rows = Axis.of(row_sizes[::-1], row_strides[::-1])
                columns = Axis.of(column_sizes[::-1], column_strides[::-1])
                return cls(rows, columns, view.dtype, view.aligned)
        return cls(None, Axis(sizes, strides), view.dtype, view.aligned)

    @property
    def transposed(self) -> bool:
        """Whether neighbouring rows lie closer in memory than neighbouring columns. A store then runs down the rows."""
        if self.rows is None:
            return False
        row_stride = self.rows.strides[0]
        column_stride = self.columns.strides[0]
        # A stride of 0 belongs to a single row or a single column, along which a store cannot run.
        return row_stride != 0 and (column_stride == 0 or row_stride < column_stride)

    @property
    def line_bytes(self) -> int:
        """How many bytes lie side by side in the direction in which a store runs."""
        along = self.rows if self.rows is not None and self.transposed else self.columns
        return self.dtype.itemsize * (along.sizes[0] if along.strides[0] == 1 else 1)

    @property
    def vector_width(self) -> int:
        """How many elements, in up to 16 bytes, always lie side by side and aligned. One store can write them."""
        if self.rows is None or not self.aligned:
            return 1
        along, across = (self.rows, self.columns) if self.transposed else (self.columns, self.rows)
        if along.strides[0] != 1:
            return 1
        return math.gcd(16 // self.dtype.itemsize, along.sizes[0], *along.strides[1:], *across.strides)

    @property
    def largest_index(self) -> int:
        """A bound, with a factor of 2 to spare, on the indices and offsets of C. Masked elements may pass it."""
        sizes, strides = self.columns
        if self.rows is not None:
            sizes += self.rows.sizes
            strides += self.rows.strides
        past_the_end = last_offset([size + 1 for size in sizes], strides)
        flat_index = math.prod(sizes) if self.rows is None else 0
        return 2 * max(past_the_end, flat_index)


class Problem(NamedTuple):
    """C [M, N] = A [M, K] times the transpose of B [N, K], plus a bias [N]."""

    m: int
    n: int
    k: int
    a: Matrix
    b: Matrix
    c: Destination
    bias: Axis
    dtype: torch.dtype
    """The type of A and B."""
    tf32: bool
    """Whether the operands are fp32, and are cut to tf32."""
    device: torch.device
    has_own_epilogue: bool = False
    """Whether the element function is the caller's, and not a named one."""

    @classmethod
    def of(cls, a: TensorView, b: TensorView, bias: TensorView | None, c: TensorView, tf32: bool) -> "Problem":
        n, k = b.shape
        return cls(
            m=math.prod(a.shape[:-1]),
            n=n,
            k=k,
            a=Matrix.of(a),
            b=Matrix.of(b),
            c=Destination.of(c, n),
            bias=Axis((n,), (0,) if bias is None else bias.strides),
            dtype=a.dtype,
            tf32=tf32 and a.dtype == torch.float32,
            device=a.device,
        )

    def with_long_lines(self) -> "Problem":
        """The same problem, with its columns numbered in the order in which they lie in memory, if that helps.

        Say that a row of C is (heads, channels), and is stored as (channels, heads). A tile of neighbouring columns
        then holds one or two heads, and would be stored element by element. But a GEMM does not care in which order
        its columns come, if the rows of B and the bias come in the same one. Numbered as (channels, heads), a tile
        holds a few channels of every head, and these lie side by side.
        """
        c = self.c
        if c.rows is None or c.line_bytes >= LEAST_LINE_BYTES or len(c.columns.sizes) == 1:
            return self
        sizes, strides = c.columns
        order = sorted(range(len(sizes)), key=lambda dim: -strides[dim])
        reordered = c._replace(columns=c.columns.reordered(order))
        if reordered.line_bytes <= c.line_bytes:
            return self
        b = self.b._replace(rows=self.b.rows.cut(sizes).reordered(order))
        return self._replace(b=b, c=reordered, bias=self.bias.cut(sizes).reordered(order))

    @property
    def largest_index(self) -> int:
        return max(self.a.largest_index, self.b.largest_index, self.c.largest_index)

    def index_type(self, split_k: int) -> tl.dtype:
        """int32, or int64 if an offset into an operand, C or the partial sums can pass 2^31."""
        in_partial_sums = 2 * split_k * self.m * self.n  # with the same margin as for C
        return index_type(self.largest_index, in_partial_sums)

    @property
    def has_plain_matrices(self) -> bool:
        """Whether one stride leads from row to row in A, B and C, and C lies row by row. Gluon's kernels need this."""
        c = self.c
        if c.rows is None or c.transposed:
            return False
        return all(len(axis.sizes) == 1 for axis in (self.a.rows, self.b.rows, c.rows, c.columns))

    @property
    def on_matrix_cores(self) -> bool:
        """True fp32 is the one type that NVIDIA's matrix instructions do not take."""
        return self.dtype != torch.float32 or self.tf32
