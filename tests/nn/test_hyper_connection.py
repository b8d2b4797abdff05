import pytest
import torch
from torch.utils.checkpoint import checkpoint

from ckbook import nn
from tests.kernels.mhc.checks import assert_close, reference_around


def model(n=4, dim=16):
    layers = [nn.HyperConnection(torch.nn.Linear(dim, dim), n, dim, iters=3) for _ in range(2)]
    return torch.nn.Sequential(nn.ExpandStreams(n), *layers, nn.HyperHead(n, dim))


def gradients(module, x, forward=None):
    return torch.autograd.grad((forward or module)(x).square().sum(), list(module.parameters()))


@pytest.mark.parametrize(("n", "post_mult"), [(1, 2.0), (2, 1.0), (4, 2.0), (8, 3.0)])
def test_it_starts_as_a_plain_residual(n, post_mult, device):
    sublayer, x = torch.nn.Linear(32, 32, device=device), torch.randn(5, n, 32, device=device)
    layer = nn.HyperConnection(sublayer, n, 32, post_mult=post_mult, device=device)
    assert_close(layer(x), x.double() + sublayer(x.mean(1, keepdim=True)), 0.012)
    assert_close(nn.HyperHead(n, 32, device=device)(x), x.double().mean(1), 0.012)
    assert [name for name, _ in layer.named_parameters(recurse=False)] == ["weight", "scale", "bias"]


def test_equal_streams_come_apart():
    torch.manual_seed(0)
    streams = model()[:-1](torch.randn(3, 16))
    assert not torch.equal(streams[:, 0], streams[:, 1])


def test_it_passes_arguments_on_and_equals_the_reference(device):
    options = {"iters": 4, "eps": 1e-3, "norm_eps": 0.1, "post_mult": 1.5}
    layer = nn.HyperConnection(lambda u, a, *, b: u.mul_(a).add(b).sin(), 3, 10, device=device, **options)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    inputs = (torch.randn(2, 5, 3, 10, device=device, requires_grad=True), *layer.parameters())
    wide = [x.detach().double().requires_grad_() for x in inputs]
    found, expected = layer(inputs[0], 2, b=1), reference_around(lambda u: (2 * u + 1).sin(), *wide, **options)
    assert_close(found, expected)
    for grad, right in zip(
        torch.autograd.grad(found.sum(), inputs), torch.autograd.grad(expected.sum(), wide), strict=True
    ):
        assert_close(grad, right, 1e-4)


def test_a_sublayer_that_ignores_its_input():
    layer, x = nn.HyperConnection(torch.ones_like, 2, 4), torch.randn(3, 2, 4, requires_grad=True)
    wide = x.detach().double().requires_grad_()
    expected = reference_around(torch.ones_like, wide, *layer.parameters())
    assert_close(torch.autograd.grad(layer(x).sum(), x)[0], torch.autograd.grad(expected.sum(), wide)[0])


def test_autograd_adds_nothing_of_the_size_of_x():
    layer, x = nn.HyperConnection(torch.nn.Identity(), 4, 16), torch.randn(6, 4, 16, requires_grad=True)
    with torch.profiler.profile(record_shapes=True) as profile:
        layer(x).backward(torch.ones_like(x))
    names = {event.name for event in profile.events() if [6, 4, 16] in event.input_shapes}
    assert "ckbook::mhc_pre_backward" in names
    assert not names & {"aten::add", "aten::add_"}


@pytest.mark.parametrize("route", ["inductor", "graph break", "checkpoint", "reentrant checkpoint"])
def test_the_gradients_are_the_same_under(route, device):
    net, x = model().to(device), torch.randn(5, 16, device=device, requires_grad=True)
    expected = gradients(net, x)
    if route == "graph break":
        net[1].sublayer.forward = torch.compiler.disable(net[1].sublayer.forward)
    forward = {
        "inductor": torch.compile(net, fullgraph=True),
        "graph break": torch.compile(net, backend="aot_eager"),
    }.get(route, lambda x: checkpoint(net, x, use_reentrant="reentrant" in route))
    forward(x).square().sum().backward()
    for parameter, right in zip(net.parameters(), expected, strict=True):
        assert_close(parameter.grad, right.double(), 1e-3)


def test_autocast_keeps_the_streams_type(device):
    net = model().to(device)
    with torch.autocast(device, torch.bfloat16):
        y = net(torch.randn(5, 16, device=device))
    y.sum().backward()
    assert {y.dtype, *(parameter.grad.dtype for parameter in net.parameters())} == {torch.float32}


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"ExpandStreams\(4\)"):
        model()[1](torch.randn(2, 5, 16))
    with pytest.raises(ValueError, match="between 1 and 8"):
        nn.HyperConnection(torch.nn.Identity(), 64, 4)
    with pytest.raises(TypeError, match="sublayer must be"):
        nn.HyperConnection(4, 4, 4)
    with pytest.raises(TypeError, match="not tuple"):
        nn.HyperConnection(torch.nn.GRU(4, 4), 2, 4)(torch.randn(3, 2, 4))


def train_on_a_share(rank, folder):
    torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=2)
    torch.manual_seed(0)
    net, x = torch.nn.parallel.DistributedDataParallel(model()), torch.randn(2, 3, 16)
    for _ in range(2):  # a parameter that got no gradient is reported in the second step
        net.zero_grad()
        net(x[rank]).square().sum().backward()
    torch.save([parameter.grad for parameter in net.parameters()], folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


def test_distributed_data_parallel_on_two_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train_on_a_share, (tmp_path,), nprocs=2)
    torch.manual_seed(0)
    expected = gradients(model(), torch.randn(2, 3, 16))
    for rank in range(2):
        for grad, right in zip(torch.load(tmp_path / f"{rank}.pt"), expected, strict=True):
            assert_close(2 * grad, right.double(), 1e-3)


@pytest.mark.parametrize("grad", [False, True])
def test_a_sublayer_that_returns_a_tuple_is_named(grad):
    with torch.set_grad_enabled(grad), pytest.raises(TypeError, match=r"sublayer must return one tensor.*item 0"):
        nn.HyperConnection(torch.nn.GRU(8, 8), 2, 8)(torch.randn(3, 2, 8))
