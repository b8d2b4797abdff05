"""What the interpreter cannot show: full sizes, races, offsets past 2^31, streams and graphs."""

import pytest
import torch

from ckbook.bench.timing import peak_bytes
from ckbook.kernels import reduce, reduce_reference

pytestmark = pytest.mark.gpu

FULL_SIZES = [
    ((1 << 27,), 0),
    ((16384, 8192), 1),
    ((16384, 8192), 0),
    ((8, 1 << 24), 1),
    ((1 << 22, 32), 0),
    ((1 << 22, 32), 1),
    ((64, 56, 56, 256), (0, 1, 2)),
    ((64, 256, 56, 56), (0, 2, 3)),
    ((16, 32, 16, 32, 16, 32), (0, 2, 4)),
    ((30_000_001,), 0),
    ((4099, 8191), 1),
    ((4099, 8191), 0),
    ((1_000_003, 31), 0),
    ((1_000_003, 31), 1),
    ((33, 255, 55, 55), (0, 2, 3)),
    ((7, 3001, 1001), 1),
    ((15, 33, 17, 31, 15, 9), (0, 2, 4)),
    ((15, 33, 17, 31, 15, 9), (1, 3, 5)),
    ((33, 1_000_003), 0),
]


@pytest.mark.parametrize(("shape", "dims"), FULL_SIZES)
def test_full_sizes_are_right_and_give_equal_bits_each_time(shape, dims):
    x = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
    values, index = reduce_reference(x, "max", dims, indices=True)
    norm = reduce(x, "norm2", dims, out_dtype=torch.float32)
    torch.testing.assert_close(norm.double(), reduce_reference(x, "norm2", dims), rtol=2e-6, atol=0)
    for _ in range(10):
        found = reduce(x, "max", dims, indices=True)
        assert torch.equal(found[0].double(), values)
        assert torch.equal(found[1].long(), index)
        assert torch.equal(reduce(x, "norm2", dims, out=torch.full_like(norm, torch.nan)), norm)
        reduce(-x, "max", dims, indices=True)  # so that a second call that starts too early finds wrong partials


@pytest.mark.parametrize(("shape", "dims"), FULL_SIZES[1::2])
def test_gradients_at_full_sizes(shape, dims):
    x = torch.randn(shape, device="cuda").clamp(max=2).bfloat16().requires_grad_()  # the clamp makes ties
    for op in ("sum", "norm2", "max"):
        result = reduce(x, op, dims)
        grad = torch.randn_like(result)
        (found,) = torch.autograd.grad(result, x, grad)
        (expected,) = torch.autograd.grad(reduce_reference(x, op, dims), x, grad.double())
        torch.testing.assert_close(found, expected, rtol=2**-7, atol=0)


def test_a_gradient_of_more_than_2_31_elements():
    x = torch.zeros(32776, 65536, dtype=torch.bfloat16, device="cuda")
    x[-1, -2:] = 5
    (dx,) = torch.autograd.grad(reduce(x.requires_grad_(), "max", 1).sum(), x)
    assert dx[-1, -3:].tolist() == [0, 0.5, 0.5]
    assert (dx[:-1] == 2**-16).all()


def test_more_than_2_31_elements():
    x = torch.ones(32771, 65537, dtype=torch.int8, device="cuda")
    x[-1, -2] = 5
    value, index = reduce(x, "max", indices=True)
    assert (value, index, index.dtype) == (5, x.numel() - 2, torch.int64)
    assert reduce(x, "sum") == x.numel() + 4
    assert reduce(x, "sum", 1)[-2:].tolist() == [65537, 65541]
    assert reduce(x, "max", 0, indices=True)[1][-3:].tolist() == [0, 32770, 0]


def test_no_memory_goes_to_a_copy_of_the_input():
    x = torch.randn(256, 512, 512, device="cuda").permute(2, 0, 1)[:, :, ::2]
    assert peak_bytes(lambda: reduce(x, "max", (0, 2), indices=True)) < 0.02 * x.nbytes


@pytest.mark.parametrize("method", ["two_call", "atomic"])
def test_a_side_stream_and_a_graph(method):
    x = torch.ones(4, 1 << 20, device="cuda")
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        reduce(x, "norm2", 1, method=method)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = reduce(x, "norm2", 1, method=method)
    for _ in range(2):
        x.normal_()
        graph.replay()
        torch.testing.assert_close(found, x.norm(dim=1))
