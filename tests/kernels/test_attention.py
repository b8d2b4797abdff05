"""`attention` against PyTorch's own, in fp64."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from ckbook import kernels, runtime
from ckbook.bench.timing import peak_bytes
from ckbook.kernels.flash_attention import plan, teaching
from ckbook.kernels.planning import view_of
from ckbook.runtime.devices import Processor

TOLERANCES = {torch.float32: 2e-5, torch.float16: 3e-3, torch.bfloat16: 2e-2}


def inputs(device, dtype, queries, keys, dim=32, value_dim=None, batch=2, heads=4, key_heads=2):
    shapes = [(batch, heads, queries, dim), (batch, key_heads, keys, dim), (batch, key_heads, keys, value_dim or dim)]
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).to(device, dtype) for shape in shapes]


def assert_right(found, q, k, v, causal=False, scale=None):
    wide = [x.double() for x in (q, k, v)]
    expected = scaled_dot_product_attention(*wide, is_causal=causal, scale=scale, enable_gqa=True)
    assert found.dtype == q.dtype
    torch.testing.assert_close(found.double(), expected, atol=TOLERANCES[q.dtype], rtol=TOLERANCES[q.dtype])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("dtype", "queries", "keys", "dim", "value_dim"),
    [
        (torch.bfloat16, 256, 256, 128, 128),
        (torch.bfloat16, 131, 277, 128, 128),
        (torch.float16, 277, 131, 64, 64),
        (torch.bfloat16, 130, 130, 256, 256),
        (torch.float16, 70, 200, 192, 128),
        (torch.bfloat16, 1, 300, 40, 8),
        (torch.bfloat16, 33, 1, 5, 3),
        (torch.float32, 150, 150, 24, 48),
        (torch.float32, 20, 40, 256, 256),
    ],
)
def test_sizes_and_types(dtype, queries, keys, dim, value_dim, causal, device):
    q, k, v = inputs(device, dtype, queries, keys, dim, value_dim)
    found = kernels.attention(q, k, v, causal=causal)
    assert_right(found, q, k, v, causal)
    assert_right(kernels.attention_reference(q, k, v, causal=causal).to(dtype), q, k, v, causal)
    if device == "cuda":
        assert torch.equal(found, kernels.attention(q, k, v, causal=causal))


@settings(max_examples=15)
@given(queries=st.integers(1, 300), keys=st.integers(1, 300), causal=st.booleans())
def test_any_lengths(queries, keys, causal):
    q, k, v = inputs("cpu", torch.float32, queries, keys, dim=8, batch=1, heads=1, key_heads=1)
    assert_right(kernels.attention(q, k, v, causal=causal), q, k, v, causal)


VIEWS = {
    "heads inside positions": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
    "dim not contiguous": lambda x: x.mT.contiguous().mT,
    "one batch, expanded": lambda x: x[:1].expand_as(x),
    "misaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view_as(x),
    "NaN beside each row": lambda x: torch.cat([x, torch.full_like(x, torch.nan)], -1)[..., : x.shape[-1]],
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides(view, device):
    q, k, v = map(VIEWS[view], inputs(device, torch.bfloat16, 70, 140, dim=24))
    assert_right(kernels.attention(q, k, v, causal=True), q, k, v, causal=True)


@pytest.mark.parametrize("causal", [False, True])
def test_hoppers_plan_in_the_interpreter(causal):
    """So that the path through descriptors is run where there is no GPU too."""
    q, k, v = inputs("cpu", torch.float16, 70, 150, dim=72, batch=1)
    options = plan.AttentionOptions(causal, None)
    planned = plan.plan_attention(view_of(q), view_of(k), view_of(v), options, Processor("sm90", 132, 227 << 10))
    assert planned.describers
    assert_right(planned.run(q, k, v), q, k, v, causal)


@pytest.mark.parametrize("scale", [0.0, -0.3, 2])
def test_any_scale(scale, device):
    q, k, v = inputs(device, torch.float16, 40, 150, batch=1)
    found = kernels.attention(q, k, v, causal=True, scale=scale)
    expected = kernels.attention_reference(q, k, v, causal=True, scale=scale)  # PyTorch takes the root of its scale
    torch.testing.assert_close(found.double(), expected, atol=3e-3, rtol=3e-3)


def test_huge_scores_pick_one_value(device):
    q, k, v = inputs(device, torch.float16, 40, 300, batch=1)
    q, k = q * 10_000, k * 10_000
    assert_right(kernels.attention(q, k, v), q, k, v)


def test_keys_whose_scores_are_minus_infinity_get_no_weight(device):
    q, k, v = inputs(device, torch.float16, 40, 300, batch=1)
    q[..., 0] = 1
    k[:, :, :200, 0] = -torch.inf  # more than a whole first tile
    assert_right(kernels.attention(q, k, v), q, k[:, :, 200:], v[:, :, 200:])


def test_a_nan_spoils_its_own_query_alone(device):
    q, k, v = inputs(device, torch.float16, 40, 300, batch=1)
    q[0, 1, 7, 3] = torch.nan
    assert kernels.attention(q, k, v).isnan().any(-1).nonzero().tolist() == [[0, 1, 7]]


def test_empty_tensors(device):
    assert kernels.attention(*inputs(device, torch.float16, 0, 5)).shape == (2, 4, 0, 32)
    assert kernels.attention(*inputs(device, torch.float16, 3, 5, batch=0)).shape == (0, 4, 3, 32)
    assert kernels.attention(*inputs(device, torch.float16, 3, 0)).eq(0).all()


def test_bad_input():
    q, k, v = inputs("cpu", torch.float32, 3, 5)
    for arguments, words in [
        ((q[0], k[0], v[0]), r"\[batch, heads, length, dim\]"),
        ((q[:, :3], k, v), "multiple of those of k"),
        ((q, k, v[:, :, :4]), "same batch, heads and length"),
        ((q[..., :8], k, v), "same batch and dim"),
        (inputs("cpu", torch.float32, 3, 5, dim=257), "from 1 to 256"),
        ((q, k.half(), v), "must share one of"),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            kernels.attention(*arguments)
    with pytest.raises(ValueError, match="finite"):
        kernels.attention(q, k, v, scale=torch.nan)
    with pytest.raises(TypeError, match="True or False"):
        kernels.attention(q, k, v, causal="no")
    with pytest.raises(RuntimeError, match="attention has no gradient"):
        kernels.attention(q.requires_grad_(), k, v).sum().backward()


def test_torch_compile_sees_no_break(device):
    q, k, v = inputs(device, torch.float16, 20, 30)
    compiled = torch.compile(
        lambda *x: kernels.attention(*x, causal=True, scale=0.5), backend="aot_eager", fullgraph=True
    )
    assert_right(compiled(q, k, v), q, k, v, causal=True, scale=0.5)


@pytest.mark.gpu
def test_it_takes_only_its_result_and_can_be_captured():
    q, k, v = inputs("cuda", torch.bfloat16, 1024, 1024, dim=128)
    peak_of_first_call = peak_bytes(lambda: kernels.attention(q, k, v))
    expected = kernels.attention(q, k, v)
    assert peak_of_first_call == expected.nbytes
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = kernels.attention(q, k, v)
    graph.replay()
    assert torch.equal(captured, expected)


@pytest.mark.gpu
@pytest.mark.parametrize("skip", [0, 1], ids=["aligned", "misaligned"])
def test_offsets_past_32_bits(skip):
    memory = torch.empty(2**31 + 2**27, dtype=torch.bfloat16, device="cuda")
    q, k, v = inputs("cuda", torch.bfloat16, 20, 66, batch=1, key_heads=1)
    far_apart = memory.as_strided(k.shape, (0, 0, 2**25, 1), skip).copy_(k)
    assert_right(kernels.attention(q, far_apart, v), q, k, v)


@pytest.mark.parametrize("causal", [False, True])
def test_the_teaching_kernel(causal, device):
    q, k, v = inputs(device, torch.float16, 75, 75, batch=1, heads=1, key_heads=1)
    assert_right(teaching.simple_attention(q[0, 0], k[0, 0], v[0, 0], causal)[None, None], q, k, v, causal)
    with pytest.raises(ValueError, match="use attention"):
        teaching.simple_attention(q, k, v)


def test_the_teaching_kernel_stays_inside_its_tensors():
    q, k, v = torch.randn(3, 40, 16)
    trace = runtime.trace(teaching.simple_attention_kernel, 2, q, k, v, torch.empty(40, 16), 40, 0.25, 16, 32, True)
    assert trace.problems("out_ptr") == []
