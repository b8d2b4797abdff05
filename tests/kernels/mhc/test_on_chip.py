"""The on-chip schedule: when it is chosen, that it compiles, and on Hopper that it is right and always finishes."""

import pytest
import torch

from ckbook import runtime
from ckbook.base.chips import architecture
from ckbook.kernels import mhc
from ckbook.kernels.mhc import operators, reference, tuning, tuning_on_chip
from ckbook.kernels.mhc.fast.on_chip import stages, tiles
from ckbook.kernels.mhc.plan_forward import plan_pre
from ckbook.kernels.mhc.problem import Options, Parameters, Sizes, Update, tma_strides
from ckbook.kernels.planning import view_of
from ckbook.runtime.devices import processor, processor_of

from .checks import assert_close, layer

BF16 = torch.bfloat16
HOPPER = processor_of(architecture("sm90"))


@pytest.fixture
def hopper():
    if not processor(torch.device("cuda", 0)).is_hopper:
        pytest.skip("the on-chip kernel needs an H100 or H200")


def both(d, **options):
    """The results of pre, and then those of post_pre."""
    parameters = (d.weight, d.scale, d.bias)
    return *mhc.pre(d.x, *parameters, **options), *mhc.post_pre(d.x, d.f, d.post, d.res, *parameters, **options)


def check_both(d, found, **options):
    parameters = (d.weight, d.scale, d.bias)
    y = found[3]
    assert_close(y, reference.post(d.x.double(), d.f, d.post, d.res))
    assert torch.equal(y, mhc.post(d.x, d.f, d.post, d.res))
    for streams, (u, post, res) in ((d.x, found[:3]), (y, found[4:])):
        right_u, right_post, right_res = reference.pre(streams.double(), *parameters, **options)
        assert ((u - right_u).norm(dim=-1) / right_u.norm(dim=-1)).max() < 4e-3
        assert (post - right_post).abs().max() < 1e-4
        assert (res - right_res).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("change", "requested", "expected"),
    [
        ({}, "auto", "on_chip"),
        ({"columns": 7168}, "auto", "on_chip"),
        ({"tokens": 1}, "auto", "two_pass"),
        ({"tokens": 200}, "auto", "hopper_two_pass"),
        ({"tokens": 200}, "two_pass", "two_pass"),
        ({"tokens": 200}, "batch_invariant", "on_chip"),
        ({"tokens": 200, "logits": 4}, "auto", "on_chip"),  # the head
        ({"tokens": 200, "dtype": torch.float16}, "auto", "two_pass"),
        ({"tokens": 1024}, "auto", "hopper_two_pass"),
        ({"tokens": 1400}, "auto", "on_chip"),
        ({"tokens": 1400, "processor": HOPPER._replace(l2_bytes=60 << 20)}, "auto", "hopper_two_pass"),  # an H200
        ({"tokens": 1}, "batch_invariant", "on_chip"),
        ({"tokens": 0}, "on_chip", "two_pass"),
        ({"columns": 9216}, "auto", "one_pass"),  # one group would leave 60 compute units idle
        ({"columns": 9216}, "on_chip", "on_chip"),
        ({"columns": 32768}, "on_chip", "one_pass"),
        ({"streams": 5}, "on_chip", "one_pass"),
        ({"dtype": torch.float16}, "on_chip", "one_pass"),
        ({"dtype": torch.float16}, "batch_invariant", "two_pass"),
        ({"processor": processor_of(architecture("sm80"))}, "on_chip", "one_pass"),
        ({"processor": processor_of(architecture("gfx942"))}, "on_chip", "two_pass"),
    ],
    ids=str,
)
def test_the_choice_of_schedule(change, requested, expected):
    sizes = Sizes(8192, 4, 4096, 24, BF16, HOPPER)._replace(**change)
    assert tuning.choose_schedule(sizes, requested, tma_can_read=True) == expected


def test_tma_must_also_be_able_to_store_y():
    def plan(x, update):
        parameters = Parameters(torch.empty(24, 4 * x.shape[-1]), torch.empty(3), torch.empty(24), None)
        options = Options(20, 1e-6, 1e-6, 2.0, "auto")
        return type(plan_pre(view_of(x), update, parameters.views(), options, HOPPER)).__name__

    padded = torch.empty(2048, 4, 4096, dtype=BF16)
    for width, with_update in ((4088, "OnChipPlan"), (4095, "OnePassPlan")):
        x = padded[..., :width]
        assert plan(x, None) == "OnChipPlan"
        assert plan(x, Update(x[:, 0], torch.empty(2048, 4), torch.empty(2048, 4, 4)).views()) == with_update


def test_the_rules_and_the_kernel_agree_on_the_tile():
    assert tiles.TILE_TOKENS.value == tuning_on_chip._TILE_TOKENS
    assert tiles.BLOCKS.value * tiles.BLOCK_COLUMNS.value == stages.PART_COLUMNS.value == tuning_on_chip._PART_COLUMNS


def test_which_views_tma_can_read():
    x = torch.empty(3, 6, 4, 32, dtype=BF16)
    assert tma_strides(view_of(x)) == (128, 32, 1)
    assert tma_strides(view_of(x[:, ::2, :3, 8:])) == (256, 32, 1)
    for view in (x[:, :5], x[..., 1:], x[..., ::2], x[:, :, :1].expand_as(x), x.new_empty(6, 4, 12)):
        assert tma_strides(view_of(view)) is None


def test_it_compiles_and_fits_in_lds():
    with runtime.compile_only("sm90") as kernels:
        both(layer((40,), 4, 4096, BF16), schedule="on_chip")
    assert [kernel.name for kernel in kernels] == ["clear_ring_kernel", "on_chip_kernel"] * 2
    assert all(kernel.lds_bytes <= HOPPER.lds_bytes for kernel in kernels)


def test_the_two_passes_of_a_smaller_batch_compile():
    d = layer((100,), 4, 2056, BF16)
    with runtime.compile_only("sm90") as kernels:
        mhc.pre(d.x, d.weight, d.scale, d.bias)
    assert [kernel.name for kernel in kernels] == ["project_parts_kernel", "gates_and_mix_kernel"]
    assert "ld.global.v4" in kernels[1].assembly


@pytest.mark.gpu
@pytest.mark.parametrize("c", [4096, 7168, 1000, 16384])
def test_the_two_passes_of_a_smaller_batch(hopper, c):
    for tokens in (33, 70, 5_200_000 // c):  # with the last, x and u nearly fill an H100's L2
        d = layer((tokens,), 4, c, BF16, "cuda")
        found = both(d)
        check_both(d, found)
        assert all(all(map(torch.equal, both(d), found)) for _ in range(5))


@pytest.mark.gpu
@pytest.mark.parametrize(("n", "c"), [(4, 4096), (4, 7168), (4, 1000), (3, 136), (2, 2048), (1, 8)])
def test_any_number_of_tokens(hopper, n, c):
    for tokens in (1, 33, 897, 4099):
        d = layer((tokens,), n, c, BF16, "cuda")
        check_both(d, both(d, schedule="on_chip"))


@pytest.mark.gpu
@pytest.mark.parametrize("schedule", ["on_chip", "auto"])
def test_strides_and_options(hopper, schedule):
    d = layer((2, 600), 4, 1000, BF16, "cuda")
    streams_first = torch.full((4, 2, 600, 1016), torch.nan, dtype=BF16, device="cuda")
    d.x = streams_first[..., 8:1008].permute(1, 2, 0, 3).copy_(d.x)
    d.f = d.x[:, :, 2]
    d.weight = d.weight.T.contiguous().T
    assert tma_strides(view_of(d.x)) is not None
    options = {"iters": 3, "eps": 0.0, "norm_eps": 0.0, "post_mult": 1.5, "norm_weight": d.norm_weight}
    check_both(d, both(d, schedule=schedule, **options), **options)


@pytest.mark.gpu
@pytest.mark.parametrize("tokens", [2000, 200])
def test_a_token_that_is_not_finite_spoils_no_other(hopper, tokens):
    d = layer((tokens,), 4, 4096, BF16, "cuda")
    clean = both(d)
    d.x[5, 0, 0], d.x[-50, 3, 77] = torch.nan, torch.inf
    others = d.x.isfinite().flatten(1).all(1)
    for found, expected in zip(both(d), clean, strict=True):
        assert torch.equal(found[others], expected[others])
        assert not found[5].isfinite().all()


@pytest.mark.gpu
def test_it_finishes_on_many_streams_beside_other_work_and_in_graphs(hopper):
    layers = [layer((tokens,), 4, c, BF16, "cuda") for tokens, c in ((4096, 4096), (2000, 7168), (96, 4096))]
    expected = [both(d, schedule="on_chip") for d in layers]
    big = torch.randn(4096, 4096, device="cuda", dtype=BF16)
    graphs, results = [torch.cuda.CUDAGraph() for _ in layers], []
    for which, graph in enumerate(graphs):
        with torch.cuda.graph(graph):
            results.append((which, both(layers[which], schedule="on_chip")))
    streams = [torch.cuda.Stream(priority=-(i % 2)) for i in range(8)]
    torch.cuda.synchronize()
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000)  # so that the launches pile up, and then compete
    for turn in range(30):
        which = turn % 3
        with torch.cuda.stream(streams[turn % 5]):
            if turn % 4 == 0:
                big @ big
            results.append((which, both(layers[which], schedule="on_chip")))
        with torch.cuda.stream(streams[5 + which]):
            graphs[which].replay()
    torch.cuda.synchronize()
    assert all(all(map(torch.equal, result, expected[which])) for which, result in results)


@pytest.mark.gpu
def test_a_launch_that_cuda_refuses_falls_back(hopper, monkeypatch, request):
    d = layer((2048,), 4, 4096, BF16, "cuda")
    on_chip, one_pass = both(d, schedule="on_chip"), both(d, schedule="one_pass")
    assert not torch.equal(on_chip[1], one_pass[1])
    # As under MPS, the device claims more compute units than the process can have.
    monkeypatch.setattr(operators, "processor", lambda device: processor(device)._replace(compute_units=264))
    plan_pre.cache_clear()
    request.addfinalizer(plan_pre.cache_clear)
    for _ in range(2):
        assert all(map(torch.equal, both(d, schedule="on_chip"), one_pass))
        assert all(map(torch.equal, both(d, batch_invariant=True), on_chip))


def test_elsewhere_the_schedule_gives_the_same_results():
    d = layer((3,), 2, 8, BF16)
    for found, expected in zip(both(d, schedule="on_chip", iters=2), both(d, iters=2), strict=True):
        assert_close(found, expected.double(), 1e-9)
