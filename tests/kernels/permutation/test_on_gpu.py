"""What the interpreter cannot show: full sizes, races, offsets past 2^31, streams and graphs."""

import itertools

import pytest
import torch

from ckbook.kernels import gemm, gemm_permute, permute, permute_tiles, permute_tiles_reference

from ..matmul.checks import assert_product, random

pytestmark = pytest.mark.gpu
HEADS = [(0, 2, 1, 3), (0, 2, 3, 1)]


@pytest.mark.parametrize("first", range(5))
def test_every_permutation_of_a_large_tensor(first):
    x = random(32, 64, 32, 32, 64, device="cuda")
    for perm in itertools.permutations(range(5)):
        if perm[0] == first:
            assert torch.equal(permute(x, perm), x.permute(perm)), perm


@pytest.mark.parametrize("perm", [*HEADS, (0, 1, 3, 2)])
@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((4, 1024, 32, 128), 4096),
        ((16, 1024, 32, 128), 1024),
        ((3, 1000, 32, 80), 512),
        ((33, 197, 12, 64), 768),
        ((5, 384, 32, 96), 1024),
        ((77, 32, 8, 64), 256),
        ((1, 1537, 32, 128), 4096),
        ((2, 8, 4, 64), 8192),
        ((64, 1, 32, 128), 4096),
    ],
)
def test_heads_at_full_size_give_equal_bits_each_time(shape, k, perm):
    a, b = random(shape[0] * shape[1], k, device="cuda"), random(shape[2] * shape[3], k, device="cuda")
    bias = random(len(b), device="cuda")
    first = gemm_permute(a, b, shape, perm, bias=bias)
    assert_product(first.permute(torch.tensor(perm).argsort().tolist()).reshape(len(a), len(b)), a, b, bias)
    for _ in range(10):
        assert torch.equal(gemm_permute(a, b, shape, perm, bias=bias, out=torch.full_like(first, torch.nan)), first)


def test_more_than_2_31_elements():
    x = torch.randint(-128, 128, (3, 32771, 32768), dtype=torch.int8, device="cuda")
    found = permute(x, (2, 0, 1))
    assert torch.equal(found[-99:], x.permute(2, 0, 1)[-99:]) and torch.equal(found[:, -1, -99:], x[-1, -99:].T)
    del x, found
    a, b = random(34_000, 32, device="cuda"), random(65536, 32, device="cuda")
    for tokens in (1000, 256):  # plain stores, then TMA
        rows = len(a) // tokens * tokens
        found = gemm_permute(a[-rows:], b, (-1, tokens, 512, 128), (2, 0, 3, 1))
        assert torch.equal(found[:, -1].flatten(0, 1).T, gemm(a[-tokens:], b))
        del found


def test_a_side_stream_and_a_graph():
    x, b = random(256, 128, device="cuda"), random(128, 128, device="cuda")

    def call():
        heads = gemm_permute(x, b, (2, 128, 2, 64), HEADS[0])
        return permute_tiles(permute(heads, (3, 0, 2, 1)), (8, 1, 4, 2), (2, 1, 0, 3))

    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        call()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = call()
    x.normal_()
    graph.replay()
    expected = gemm(x, b).view(2, 128, 2, 64).permute(HEADS[0]).permute(3, 0, 2, 1)
    assert torch.equal(found, permute_tiles_reference(expected, (8, 1, 4, 2), (2, 1, 0, 3)))
