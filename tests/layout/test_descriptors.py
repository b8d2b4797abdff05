import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from ckbook.layout.descriptors import (
    Descriptor,
    Embed,
    Merge,
    Pad,
    PassThrough,
    Replicate,
    Slice,
    Unmerge,
    Window,
    Xor,
    im2col,
    strided,
)

MATRIX = strided([4, 6])
INT64_MAX = 2**63 - 1


def numpy_step(draw, array):
    """A random transform of the leading dimensions, how many it takes, and the same done by moving the data."""
    n, rest, small = len(array), array.shape[1:], st.integers(1, 3)
    kinds = ["pad", "slice", "embed", "merge", "unmerge", "replicate"]
    kinds += ["xor"] * 2 if rest and rest[0].bit_count() == 1 else []
    match draw(st.sampled_from(kinds if array.size < 500 else ["slice", "merge"])):
        case "pad":
            ends = draw(st.integers(0, 2)), draw(st.integers(0, 2))
            return Pad(n, *ends), 1, np.pad(array, [ends] + [(0, 0)] * len(rest), constant_values=-1)
        case "slice":
            begin = draw(st.integers(0, n - 1))
            end = draw(st.integers(begin + 1, n))
            return Slice(n, begin, end), 1, array[begin:end]
        case "embed":
            size, step = draw(st.integers(1, min(n, 3))), draw(small)
            windows = np.moveaxis(np.lib.stride_tricks.sliding_window_view(array, size, axis=0)[::step], -1, 1)
            return Embed(windows.shape[:2], [step, 1]), 1, windows
        case "merge":
            count = draw(st.integers(1, array.ndim))
            return Merge(array.shape[:count]), count, array.reshape(-1, *array.shape[count:])
        case "unmerge":
            first = draw(st.sampled_from([d for d in range(1, n + 1) if n % d == 0]))
            return Unmerge([first, n // first]), 1, array.reshape(first, -1, *rest)
        case "replicate":
            copies = draw(small)
            return Replicate([copies]), 0, np.stack([array] * copies)
        case _:
            rows = [[array[r, c ^ (r % rest[0])] for c in range(rest[0])] for r in range(n)]
            return Xor(array.shape[:2]), 2, np.array(rows)


@st.composite
def chains(draw):
    """A descriptor, and its offsets as NumPy finds them, with -1 for padding."""
    lengths = draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    strides = [draw(st.integers(0, 9)) for _ in lengths]
    descriptor = strided(lengths, strides)
    array = as_strided(np.arange(200, dtype=np.int64), lengths, [8 * stride for stride in strides])
    for _ in range(draw(st.integers(1, 5))):
        old = draw(st.permutations(range(array.ndim)))
        transform, taken, array = numpy_step(draw, array.transpose(old))
        new = draw(st.permutations(range(array.ndim)))
        made = array.ndim - (len(old) - taken)
        descriptor = descriptor.transform(
            [transform, *map(PassThrough, array.shape[made:])],
            [old[:taken], *([dim] for dim in old[taken:])],
            [new[:made], *([dim] for dim in new[made:])],
        )
        array = np.moveaxis(array, range(array.ndim), new)
    return descriptor, array


@given(chains())
def test_a_chain_equals_numpy_moving_the_data(chain):
    descriptor, expected = chain
    assert descriptor.lengths == expected.shape
    assert np.array_equal(descriptor.table(), expected)
    assert expected.max() < descriptor.storage_size


@given(chains(), st.integers(0, 99))
def test_coordinates_in_and_around_a_chain(chain, seed):
    descriptor, table = chain
    coordinates = np.random.default_rng(seed).integers(-1, np.add(table.shape, 1), (3, 10, table.ndim))
    expected = np.pad(table, 1, constant_values=-1)[tuple(np.moveaxis(coordinates + 1, -1, 0))]
    offsets, valid = descriptor.locate(coordinates)
    assert np.array_equal(offsets, expected) and np.array_equal(valid, expected >= 0)
    for coordinate, offset in zip(coordinates[0].tolist(), expected[0], strict=True):
        path = descriptor.path(coordinate)
        assert path[0] == tuple(coordinate)
        assert (len(path) == len(descriptor.stages) + 1) == (offset >= 0)
        assert offset < 0 or path[-1] == (offset,)


def test_storage_ends_at_the_last_element_whatever_the_transforms():
    assert [strided([3, 5], strides).storage_size for strides in (None, [8, 1], [1, 4], [0, 1])] == [15, 21, 19, 5]
    assert MATRIX.transform([Pad(4, 9, 9), Slice(6, 0, 1)]).storage_size == 24


def test_padding_stays_invalid_under_a_merge_and_under_xor():
    padded = strided([2, 3]).transform([PassThrough(2), Pad(3, 0, 1)])
    assert padded.transform([Merge([2, 4])]).table().tolist() == [0, 1, 2, -1, 3, 4, 5, -1]
    assert padded.transform([Xor([2, 4])]).table().tolist() == [[0, 1, 2, -1], [4, 3, -1, 5]]


def test_an_index_outside_is_invalid_even_where_its_offset_would_exist():
    middle = MATRIX.transform([PassThrough(4), Slice(6, 2, 5)])
    assert not middle.locate([[1, -1], [1, 3], [-1, 0], [INT64_MAX, 0], [0, -INT64_MAX]])[1].any()
    copies = strided([2]).transform([Replicate([3]), PassThrough(2)])
    assert copies.locate([[2, 1], [3, 1], [-1, 1]])[0].tolist() == [1, -1, -1]


def test_the_path_lists_each_stage_and_stops_at_padding():
    flat = MATRIX.transform([Pad(4, 1, 1), Pad(6, 1, 1)]).transform([Merge([6, 8])])
    assert flat.path([19]) == [(19,), (2, 3), (1, 2), (8,)]
    assert flat.path([16]) == [(16,), (2, 0), (1, -1)]
    assert flat.path([48]) == [(48,)]


def test_offsets_are_exact_up_to_the_end_of_int64():
    huge = strided([2**31, 2**32 - 1]).transform([Merge([2**32 - 1, 2**31])], lower=[[1, 0]])
    last = huge.storage_size - 1
    assert huge.locate([[last], [last - 1], [last + 1]])[0].tolist() == [last, last - (2**32 - 1), -1]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint64])
def test_narrow_coordinates_do_not_overflow(dtype):
    assert strided([200, 2**30]).locate(np.array([127, 5], dtype=dtype))[0] == 127 * 2**30 + 5


def test_one_coordinate_and_none():
    assert [result.tolist() for result in MATRIX.locate((2, 3))] == [15, True]
    assert [result.shape for result in MATRIX.locate(np.empty((0, 2), dtype=int))] == [(0,), (0,)]


def test_lists_and_tuples_make_equal_values():
    lists = strided([4, 6], [6, 1]).transform([Merge([4, 6])], [[0, 1]], [[0]])
    assert {lists} == {strided((4, np.int32(6))).transform((Merge((4, 6)),), ((0, 1),))}


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        (1, {}),
        (3, {"padding": 1}),
        ((2, 3), {"stride": (3, 2)}),
        ((3, 2), {"stride": [2, 1], "padding": (0, 3), "dilation": (2, 3)}),
        ((9, 8), {"padding": 1, "stride": 5}),
    ],
)
@pytest.mark.parametrize("channels_last", [False, True])
def test_im2col_equals_unfold_and_gives_conv2d(kernel, options, channels_last):
    torch = pytest.importorskip("torch")
    memory = torch.arange(1.0, 2 * 3 * 7 * 6 + 1, dtype=torch.float64)
    x = memory.view(2, 7, 6, 3).permute(0, 3, 1, 2) if channels_last else memory.view(2, 3, 7, 6)
    patches = im2col(strided(x.shape, x.stride()), kernel, **options)
    a = torch.from_numpy(Window(memory.numpy(), patches, patches.lengths, [0, 0]).load())
    assert torch.equal(a, torch.nn.functional.unfold(x, kernel, **options).transpose(1, 2).flatten(0, 1))
    shape = (4, 3, *np.broadcast_to(kernel, 2))
    weight = torch.arange(math.prod(shape), dtype=torch.float64).view(shape)
    expected = torch.nn.functional.conv2d(x, weight, **options).permute(0, 2, 3, 1).flatten(0, 2)
    torch.testing.assert_close(a @ weight.flatten(1).T, expected)


def stacked(count):
    return list(itertools.accumulate(range(count), lambda d, _: d.transform([PassThrough(1)]), initial=strided([1])))


BOTH = [PassThrough(4), PassThrough(6)]
REFUSED = [
    (lambda: strided([]), ValueError, "at least one entry"),
    (lambda: strided([4, 0]), ValueError, "at least 1, not 0"),
    (lambda: strided([4, 6.0]), TypeError, "whole number, not 6.0"),
    (lambda: strided(4), TypeError, "list or tuple"),
    (lambda: strided([4, 6], [1]), ValueError, "one entry for each dimension"),
    (lambda: strided([4, 6], [-6, 1]), ValueError, "at least 0, not -6"),
    (lambda: strided([1] * 17), ValueError, "limit is 16"),
    (lambda: strided([2**32, 2**32]), ValueError, "overflows int64"),
    (lambda: strided([10**5000]), ValueError, "overflows int64"),
    (lambda: Descriptor([4, 6]), TypeError, "whole number"),
    (lambda: Descriptor(23, MATRIX.stages), ValueError, r"at least \(24,\)"),
    (lambda: Merge([2**32, 2**31]), ValueError, "overflows int64"),
    (lambda: Pad(INT64_MAX, 0, 1), ValueError, "overflows int64"),
    (lambda: Pad(4, -1, 0), ValueError, "left must be at least 0"),
    (lambda: Slice(6, 2, -1), ValueError, "not 2:-1"),
    (lambda: Slice(6, 2, 7), ValueError, "end <= 6"),
    (lambda: Xor([4, 6]), ValueError, r"not 6, or it can leave the row: 4 \^ 3 is 7"),
    (lambda: Xor([4]), ValueError, "2 in all"),
    (lambda: MATRIX.transform(Merge([4, 6])), TypeError, "list or tuple"),
    (lambda: MATRIX.transform([Pad, Pad]), TypeError, "such as Pad"),
    (lambda: MATRIX.transform([Pad(4, 1, 1)]), ValueError, "use PassThrough"),
    (lambda: MATRIX.transform([Merge([6, 4])]), ValueError, r"\(6, 4\), but dimensions \[0, 1\]"),
    (lambda: MATRIX.transform([PassThrough(4), Unmerge([2, 2])]), ValueError, r"\(4,\), but .* have \(6,\)"),
    (lambda: MATRIX.transform([PassThrough(4), Embed([5, 3], [1, 1])]), ValueError, r"at least \(7,\)"),
    (lambda: MATRIX.transform(BOTH, lower=[[0], [0]]), ValueError, "exactly once"),
    (lambda: MATRIX.transform(BOTH, upper=[[0], [-1]]), ValueError, "exactly once"),
    (lambda: MATRIX.transform(BOTH, lower=[[0, 1]]), ValueError, "a list for each transform"),
    (lambda: MATRIX.transform(BOTH, lower=[0, 1]), TypeError, "each entry of lower"),
    (lambda: MATRIX.transform([*BOTH, Replicate([1] * 15)]), ValueError, "limit is 16"),
    (lambda: stacked(64), ValueError, "limit of 64"),
    (lambda: MATRIX.locate([1, 2, 3]), ValueError, r"\[\.\.\., 2\]"),
    (lambda: MATRIX.locate([[1, 2], [3]]), TypeError, "whole number"),
    (lambda: MATRIX.locate([1, 2.0]), TypeError, "whole number, not 2.0"),
    (lambda: MATRIX.locate([True, 2]), TypeError, "whole number, not True"),
    (lambda: MATRIX.locate(np.ones(2)), TypeError, "not float64"),
    (lambda: MATRIX.locate([-1, 2**63]), ValueError, "overflows int64"),
    (lambda: MATRIX.locate(np.array([0, 2**64 - 1], dtype=np.uint64)), ValueError, "overflows int64"),
    (lambda: MATRIX.locate(np.broadcast_to([0, 0], (10**12, 2))), ValueError, "limit is 4,194,304"),
    (lambda: MATRIX.path([1]), ValueError, "2 in all"),
    (lambda: strided([10**6, 10**6]).table(), ValueError, "limit is 4,194,304"),
    (lambda: im2col([1, 1, 4, 4], 3), TypeError, "must be a Descriptor"),
    (lambda: im2col(MATRIX, 3), ValueError, r"\[N, C, H, W\]"),
    (lambda: im2col(strided([1, 1, 4, 4]), 3, dilation=2), ValueError, "covers 5 pixels"),
    (lambda: im2col(strided([1, 1, 4, 4]), 3, stride=0), ValueError, "stride must be at least 1"),
    (lambda: im2col(strided([1, 1, 4, 4]), 3, padding="same"), TypeError, "not 'same'"),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSED)
def test_bad_input_is_refused_with_the_reason(call, error, message):
    with pytest.raises(error, match=message):
        call()
