"""Reductions by NumPy and plain loops, and inputs that are hard to reduce."""

import contextlib
import math
from unittest import mock

import numpy as np
import torch
from hypothesis import strategies as st

from ckbook.kernels import reduce
from ckbook.kernels.reduction import operators
from ckbook.runtime.devices import Processor

OPS = ("sum", "mean", "prod", "min", "max", "absmax", "norm1", "norm2")
EXTREMES = ("min", "max", "absmax")
METHODS = ("threadwise", "blockwise", "two_call")
EPS = {torch.bfloat16: 2**-8, torch.float16: 2**-10, torch.float32: 1e-5, torch.float64: 1e-13}
_NUMPY = {
    "sum": np.sum,
    "mean": np.mean,
    "prod": np.prod,
    "min": np.min,
    "max": np.max,
    "absmax": lambda rows, axis: np.abs(rows).max(axis),
    "norm1": lambda rows, axis: np.abs(rows).sum(axis),
    "norm2": lambda rows, axis: np.sqrt((rows * rows).sum(axis)),
}


def rows_of(x, dims):
    """[kept..., K] in fp64."""
    dims = sorted(d % x.dim() for d in dims)
    kept = [d for d in range(x.dim()) if d not in dims]
    array = x.detach().cpu().double().numpy().transpose(kept + dims)
    return array.reshape([x.shape[d] for d in kept] + [math.prod(x.shape[d] for d in dims)])


def assert_reduces(x, op, dims, **options):
    rows = rows_of(x, dims)
    found = reduce(x, op, dims, indices=op in EXTREMES, **options)
    if op in EXTREMES:
        found, index = found
        keys = {"min": -rows, "max": rows, "absmax": np.abs(rows)}[op]
        assert index.dtype == torch.int32
        assert np.array_equal(index.cpu(), keys.argmax(-1))
    expected = _NUMPY[op](rows, -1)
    eps = 0 if op in EXTREMES else EPS.get(found.dtype, 0)
    assert found.shape == expected.shape
    slack = 0 if op in ("prod", *EXTREMES) else min(eps, 1e-6) * np.abs(rows).sum(-1).max(initial=0)
    np.testing.assert_allclose(found.cpu().double(), expected, rtol=eps, atol=slack)


@st.composite
def problems(draw, sizes=(1, 2, 3, 4, 5, 8, 16, 17), rank=6, most=6000):
    """(a function from a device to a permuted, sliced, expanded and offset tensor with many ties; some dimensions)."""
    shape = draw(st.lists(st.sampled_from(sizes), max_size=rank).filter(lambda shape: math.prod(shape) <= most))
    steps = [draw(st.sampled_from([1, 1, 1, 1, 2, 0])) for _ in shape]
    order, offset = draw(st.permutations(range(len(shape)))), draw(st.sampled_from([0, 0, 1]))
    strides, reach = [0] * len(shape), 1
    for dim in order:
        strides[dim] = reach * steps[dim]
        reach *= shape[dim] * steps[dim] or 1
    dims = [d - len(shape) * draw(st.booleans()) for d in draw(st.permutations(order)) if draw(st.booleans())]

    def make(device):
        storage = torch.randint(-40, 9, (reach + offset,), generator=torch.Generator().manual_seed(reach))
        return storage.to(device, torch.bfloat16).as_strided(shape, strides, offset)

    return make, dims


@contextlib.contextmanager
def planned_for_a_gpu():
    """CPU tensors get the tiles of a GPU with two compute units. It is an sm80, which has no early launch."""
    with mock.patch.object(operators, "processor", lambda device: Processor("sm80", 2, 163 << 10)):
        yield
