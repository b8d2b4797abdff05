import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given
from hypothesis import strategies as st
from triton.tools.tensor_descriptor import TensorDescriptor

from ckbook import kernels, runtime
from ckbook.kernels.matmul.teaching import tiled_kernel
from ckbook.kernels.matmul.tile_maps import column_major


@triton.jit
def copy(src, dst, n, BLOCK: tl.constexpr):
    offs = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + offs, tl.load(src + offs, mask=offs < n), mask=offs < n)


@triton.jit
def poke(x, offset):
    tl.store(x + offset, -1)


def test_records_each_programs_accesses_and_still_computes():
    src, dst = torch.arange(10.0).bfloat16(), torch.zeros(10).bfloat16()
    trace = runtime.trace(copy, 3, src, dst, 10, BLOCK=4)
    assert torch.equal(src, dst)
    last = trace.accesses[-1]
    assert (last.program, last.kind, last.tensor) == ((2, 0, 0), "store", "dst")
    assert (last.elements.tolist(), last.masked.tolist()) == ([8, 9], [10, 11])
    assert trace.touched("src", "load", program=1).tolist() == [0] * 4 + [1] * 4 + [0] * 2
    assert trace.problems() == []


def test_a_gemm_reads_each_element_once_for_each_tile_that_needs_it():
    a, b, c = torch.randn(20, 40).T, torch.randn(20, 20), torch.empty(40, 20)
    trace = runtime.trace(
        tiled_kernel, 6, a, b, c, 40, 20, 20, *a.stride(), *b.stride(), 16, 16, 16, column_major, 8, None
    )
    assert [np.unique(trace.touched(name)).tolist() for name in trace.shapes] == [[2], [3], [1]]
    torch.testing.assert_close(c, kernels.gemm(a, b))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 7)), max_size=3), st.integers(-3, 40))
def test_an_access_is_allowed_exactly_where_the_view_has_an_element(dimensions, offset):
    memory = torch.zeros(100)
    view = memory.as_strided([size for size, _ in dimensions], [stride for _, stride in dimensions], 10)
    places = [
        sum(i * stride for i, stride in zip(index, view.stride(), strict=True)) for index in np.ndindex(*view.shape)
    ]
    if offset in places:
        assert runtime.trace(poke, 1, view, offset).accesses[0].elements.tolist() == [places.index(offset)]
        assert memory.nonzero().tolist() == [[10 + offset]]
    else:
        with pytest.raises(runtime.OutOfBoundsError) as caught:
            runtime.trace(poke, 1, view, offset)
        assert caught.value.offset == offset and not memory.any()


def test_the_error_names_program_argument_offset_and_line_even_when_the_neighbour_is_an_argument():
    memory = torch.arange(22.0)
    with pytest.raises(
        runtime.OutOfBoundsError, match=r"program 2 .* store to dst at offset 10, .* past its end"
    ) as caught:
        runtime.trace(copy, 3, memory[10:], memory[:10], 12, 4)
    assert f"line {copy.fn.__code__.co_firstlineno + 3}: tl.store(dst + offs" in str(caught.value)
    assert memory[8:12].tolist() == [8, 9, 10, 11]  # no part of the bad store happened
    assert caught.value.trace.touched("dst").sum() == 8


@pytest.mark.parametrize(
    ("offset", "words"), [(3, "in a gap"), (-1, "before its start"), (2**40, "past its end"), (2**55, "none of")]
)
def test_says_how_an_access_missed(offset, words):
    with pytest.raises(runtime.OutOfBoundsError, match=words):
        runtime.trace(poke, 1, torch.zeros(4, 5)[:, :3], offset)


@triton.jit
def accumulate(total, HOW: tl.constexpr):
    if HOW == "atomic":
        tl.atomic_add(total, 1)
        tl.atomic_cas(total + 1, 0, 5)
    elif HOW == "plain":
        tl.store(total, tl.load(total) + 1)
    elif HOW == "neighbour":
        tl.store(total + tl.program_id(0), tl.load(total + (tl.program_id(0) + 1) % 3))
    else:
        tl.store(total + tl.program_id(0), tl.load(total + tl.program_id(0)) + 1)
        tl.store(total + tl.program_id(0), 7)


@pytest.mark.parametrize(
    ("how", "problems"),
    [
        ("atomic", ["Never written: 1 element of total, starting with total[2]"]),
        ("plain", ["Program 0 writes total[0] at line", "2 elements of total, starting"]),
        ("neighbour", ["and program 2 reads it"]),
        ("own", []),
    ],
)
def test_races_and_unwritten_output(how, problems):
    found = runtime.trace(accumulate, 3, torch.zeros(3, dtype=torch.int32), how).problems()
    assert len(found) == len(problems)
    assert all(words in text for words, text in zip(problems, found, strict=True))


def test_an_output_that_is_never_touched_can_be_asked_about():
    trace = runtime.trace(copy, 0, torch.ones(3), torch.ones(3), 3, 4)
    assert trace.problems("dst") == ["Never written: 3 elements of dst, starting with dst[0]."]


@triton.jit
def unusual(desc, pair, table):
    tl.store(pair[0] + tl.arange(0, 8)[:, None] * 4 + tl.arange(0, 4), desc.load([0, 4]))
    tl.store(pair[1].to(tl.pointer_type(tl.int64)), 0)
    tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + 2)


def test_descriptors_tuples_casts_and_tables_of_pointers():
    x, y, z = torch.randn(6, 8), torch.ones(8, 4), torch.ones(4)
    trace = runtime.trace(unusual, 1, TensorDescriptor.from_tensor(x, [8, 4]), (y, z), torch.tensor([z.data_ptr()]))
    assert torch.equal(y[:6], x[:, 4:]) and not y[6:].any()
    assert trace.touched("desc").tolist() == [[0] * 4 + [1] * 4] * 6
    assert (trace.touched("pair[1]", "store").tolist(), trace.touched("pair[1]", "load").tolist()) == (
        [1, 1, 0, 0],
        [0, 0, 1, 0],
    )
    with pytest.raises(runtime.OutOfBoundsError, match="none of the kernel's tensors"):
        runtime.trace(unusual, 1, TensorDescriptor.from_tensor(x, [8, 4]), (y, z), torch.tensor([4096]))


@triton.jit
def careless_sum(x, out):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4), mask=tl.arange(0, 4) < 3)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32], ids=str)
def test_masked_lanes_without_other_are_not_quietly_zero(dtype):
    out = torch.zeros(1, dtype=dtype)
    runtime.trace(careless_sum, 1, torch.ones(3, dtype=dtype), out)
    assert out.item() != 3


def test_limits():
    x = torch.zeros(1 << 22)
    with pytest.raises(runtime.TraceLimitError, match="4,194,304 elements"):
        runtime.trace(copy, 4, x, x, len(x), 1 << 20)
    with pytest.raises(runtime.TraceLimitError, match="src has"):
        runtime.trace(copy, 1, x.expand(2, -1), x, 1, 4)
