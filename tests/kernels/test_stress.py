"""Every family of kernels from several threads, on side streams, in CUDA graphs and at ten times the size."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ckbook import kernels, layout
from ckbook.bench.timing import peak_bytes
from ckbook.kernels import mhc

pytestmark = pytest.mark.gpu


def streams(tokens=1000):
    torch.manual_seed(0)
    return torch.randn(tokens, 4, 256, device="cuda", dtype=torch.bfloat16)


def gradient(function, x):
    leaf = x.detach().requires_grad_()
    result = function(leaf)
    return torch.autograd.grad(result, leaf, result)[0]


def calls(x):
    parameters = [torch.randn(shape, device="cuda") / 30 for shape in ((24, 1024), (3,), (24,))]
    a = x.flatten(1)
    b = a[:384]
    return {
        "gemm": lambda: kernels.gemm(a, b, epilogue="gelu"),
        "gemm, K split": lambda: kernels.gemm(x.view(8, -1), x.view(8, -1)),
        "gemm, backward": lambda: gradient(lambda a: kernels.gemm(a, b, epilogue="silu"), a),
        "gemm_permute": lambda: kernels.gemm_permute(a, b, (-1, 200, 6, 64), (0, 2, 3, 1)),
        "chained_gemm": lambda: kernels.chained_gemm(a, b, b.T[:64]),
        "permute": lambda: kernels.permute(x[..., 1:], (2, 0, 1)),
        "permute_tiles": lambda: kernels.permute_tiles(x, (8, 2, 16), (2, 1, 0)),
        "slice_tile": lambda: kernels.slice_tile(
            x.view(-1, 128, 32), layout.EXAMPLES["block_a_128x32"], [0, 8], [64, 16]
        ),
        "reduce": lambda: kernels.reduce(x.view(-1)[:-1], "absmax", indices=True)[1],
        "reduce, columns": lambda: kernels.reduce(x[..., :255], "norm2", (0, 1)),
        "reduce, backward": lambda: gradient(lambda x: kernels.reduce(x, "max", 2), x),
        "mhc": lambda: mhc.post(x, *mhc.pre(x, *parameters)),
        "mhc, one pass": lambda: mhc.post_pre(x, *mhc.pre(x, *parameters), *parameters, schedule="one_pass")[1],
        "mhc, backward": lambda: gradient(lambda x: mhc.around(torch.sin, x, *parameters), x),
    }


def test_threads_on_their_own_streams_race_to_the_first_call():
    jobs = [job for job in calls(streams()).items() for _ in range(12)]
    torch.cuda.synchronize()

    def on_own_stream(job):
        with torch.cuda.stream(torch.cuda.Stream()):
            return job[1]().cpu()

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(on_own_stream, jobs))
    for (name, call), found in zip(jobs, results, strict=True):
        assert torch.equal(found, call().cpu()), name


def test_a_replayed_call_follows_its_tensors_to_other_addresses():
    """A kind of call is run once, and replayed from then on. Here each call has a copy of the tensors to itself."""
    copies = [calls(streams()) for _ in range(3)]
    for name in copies[0]:
        first, *later = [jobs[name]() for jobs in copies]
        assert all(torch.equal(found, first) for found in later), name


def test_a_call_can_be_all_that_a_new_thread_does():
    """The kernels are loaded and the memory is cached, so nothing else gives the thread a CUDA context."""
    for name, call in calls(streams()).items():
        expected = call()
        call()
        with ThreadPoolExecutor(1) as pool:
            assert torch.equal(pool.submit(call).result(), expected), name


def test_a_call_waits_its_turn_on_a_side_stream():
    """The input arrives late, so a launch on any other stream would read zeros."""
    x, side = streams(), torch.cuda.Stream()
    values = x.clone()
    for name, call in calls(x).items():
        expected = call()
        x.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(100_000_000)
            x.copy_(values)
            found = call()
        torch.cuda.synchronize()
        assert torch.equal(found, expected), name


def test_one_graph_of_all_of_them():
    jobs = calls(streams())
    expected = {name: call() for name, call in jobs.items()}
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = {name: call() for name, call in jobs.items()}
    for _ in range(5):
        for result in found.values():
            result.zero_()
        graph.replay()
        assert [name for name in jobs if not torch.equal(found[name], expected[name])] == []


def test_memory_grows_no_faster_than_the_job():
    usual, tenfold = ({name: peak_bytes(call) for name, call in calls(streams(n)).items()} for n in (40_000, 400_000))
    rounding = 4 << 20  # the allocator may hand out a larger block than was asked for
    assert {name: size / usual[name] for name, size in tenfold.items() if size > 10 * usual[name] + rounding} == {}
