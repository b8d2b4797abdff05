"""What the interpreter cannot show: races, full sizes, and programs that wait for each other."""

import pytest
import torch

from ckbook.bench.timing import peak_bytes
from ckbook.kernels import mhc
from ckbook.kernels.mhc import reference

from .checks import assert_close, error, layer, reference_around

pytestmark = pytest.mark.gpu
BF16 = torch.bfloat16
SIZES = [
    ((8192,), 4, 4096, BF16), ((4096,), 4, 7168, BF16), ((5001,), 4, 2880, BF16), ((1100,), 4, 16384, BF16),
    ((40000,), 4, 256, BF16), ((300,), 4, 4096, BF16), ((130,), 4, 7168, BF16), ((32,), 4, 4096, BF16),
    ((3000,), 8, 2048, BF16), ((4000,), 5, 1001, BF16), ((9000,), 1, 2048, BF16), ((3000,), 3, 5120, BF16),
    ((4096,), 4, 2048, torch.float16), ((4096,), 4, 2048, torch.float32),
]  # fmt: skip


def repeated(call, times=10):
    """The results of a call that gives the same bits every time, also in memory that holds something else."""
    first = call()
    for _ in range(times):
        again = call()
        assert all(map(torch.equal, first, again))
        for result in again:
            result.detach().fill_(torch.nan)
    return first


def worst_token(found, expected):
    return ((found - expected).flatten(1).norm(dim=1) / expected.flatten(1).norm(dim=1)).max()


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_forward_at_full_size(size):
    d = layer(*size, "cuda")
    parameters = (d.weight, d.scale, d.bias)
    y, *fused = repeated(lambda: mhc.post_pre(d.x, d.f, d.post, d.res, *parameters))
    assert worst_token(y, reference.post(d.x.double(), d.f, d.post, d.res)) < 4e-3
    expected = reference.pre(y.double(), *parameters)
    separate = [repeated(lambda s=schedule: mhc.pre(y, *parameters, schedule=s)) for schedule in ("auto", "two_pass")]
    for u, post, res in (fused, *separate):
        assert worst_token(u, expected[0]) < 4e-3
        for gate, right in ((post, expected[1]), (res, expected[2])):
            assert (gate - right).abs().max() < 1e-4
            assert error(gate, right) < 1e-5
    exit_parameters = (d.weight[: size[1]], d.scale[:1], d.bias[: size[1]])
    (u,) = repeated(lambda: [mhc.head(y, *exit_parameters)])
    assert worst_token(u, reference.head(y.double(), *exit_parameters)) < 4e-3


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_backward_at_full_size(size):
    d = layer(*size, "cuda")
    inputs = [value.requires_grad_() for value in (d.x, d.weight, d.scale, d.bias)]
    wide, g = [value.detach().double().requires_grad_() for value in inputs], torch.randn_like(d.x)
    found = repeated(lambda: torch.autograd.grad(mhc.around(lambda u: u, *inputs), inputs, g))
    expected = torch.autograd.grad(reference_around(lambda u: u, *wide), wide, g.double())
    assert worst_token(found[0], expected[0]) < 1e-2
    assert_close(found[1], expected[1], 5e-3)
    assert_close(found[3], expected[3], 1e-2)


def test_more_than_2_to_the_31_elements():
    d = layer((1,), 4, 4096, BF16, "cuda")
    x = torch.randn(131073, 4, 4096, dtype=BF16, device="cuda", requires_grad=True)
    alone, results = x[-1:].detach().requires_grad_(), []
    for streams in (x, alone):
        y = mhc.around(torch.sin, streams, d.weight, d.scale, d.bias)
        u, post, res = mhc.pre(streams, d.weight, d.scale, d.bias)
        fused = mhc.post_pre(streams, u, post, res, d.weight, d.scale, d.bias)[1]
        results.append([r[-1].detach().double() for r in (y, u, res, fused, *torch.autograd.grad(y, streams, y))])
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, 2e-3)


def test_one_pass_finishes_beside_other_work_and_in_a_graph():
    d = layer((4096,), 4, 4096, BF16, "cuda")
    arguments = (d.x, d.f, d.post, d.res, d.weight, d.scale, d.bias)
    expected, big = mhc.post_pre(*arguments), torch.randn(8192, 8192, device="cuda", dtype=BF16)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = [mhc.post_pre(*arguments)]
    torch.cuda.synchronize()
    for i, stream in enumerate([torch.cuda.Stream(priority=-(i % 2)) for i in range(6)] * 4):
        with torch.cuda.stream(stream):
            if i % 3 == 0:
                big @ big
            results.append(mhc.post_pre(*arguments))
        graph.replay()
    torch.cuda.synchronize()
    assert all(all(map(torch.equal, result, expected)) for result in results)


def test_a_layer_holds_little_more_memory_than_its_results():
    d = layer((8192,), 4, 4096, BF16, "cuda")
    inputs, g = [value.requires_grad_() for value in (d.x, d.weight, d.scale, d.bias)], torch.randn_like(d.x)
    assert peak_bytes(lambda: torch.autograd.grad(mhc.around(lambda u: u, *inputs), inputs, g)) < 2.7 * d.x.nbytes
