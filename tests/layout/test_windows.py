import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbook import layout
from ckbook.layout.descriptors import Pad, PassThrough, Replicate, Window, Xor, access_order, strided
from tests.support import encodings

MARGIN = 12


@st.composite
def boxes(draw):
    """A tensor's shape, and the lengths and origin of a window on it, over an edge or quite outside."""
    rank = draw(st.integers(1, 3))
    return [draw(st.tuples(*[st.integers(low, high)] * rank)) for low, high in ((1, 6), (1, 5), (-4, 6))]


def gapped(shape):
    """Memory, a view of it with reversed dimensions and gaps, and that view's descriptor."""
    memory = np.arange(1, 1 + np.prod(np.add(shape, 1)))
    view = memory.reshape(np.add(shape, 1)[::-1]).T[tuple(map(slice, shape))]
    return memory, view, strided(shape, [stride // memory.itemsize for stride in view.strides])


def under(lengths, origin):
    return tuple(slice(MARGIN + start, MARGIN + start + n) for start, n in zip(origin, lengths, strict=True))


@given(boxes())
def test_a_load_is_a_slice_of_the_padded_array(box):
    shape, lengths, origin = box
    memory, view, descriptor = gapped(shape)
    window = Window(memory, descriptor, lengths, [1] * len(shape)).moved(np.subtract(origin, 1))
    assert np.array_equal(window.load(fill=-7), np.pad(view, MARGIN, constant_values=-7)[under(lengths, origin)])


@given(boxes())
def test_a_store_changes_what_is_under_the_window_and_nothing_else(box):
    shape, lengths, origin = box
    (memory, _, descriptor), (expected, view, _) = gapped(shape), gapped(shape)
    tile = -np.arange(np.prod(lengths)).reshape(lengths)
    Window(memory, descriptor, lengths, origin).store(tile)
    padded = np.pad(view, MARGIN)
    padded[under(lengths, origin)] = tile
    view[...] = padded[under(shape, [0] * len(shape))]
    assert np.array_equal(memory, expected)


@given(encodings().filter(lambda enc: enc.x_lengths))
def test_each_thread_loads_and_stores_its_own_elements(enc):
    shape, origin = [4] * len(enc.x_lengths), [-1, 2, 0][: len(enc.x_lengths)]
    memory, view, descriptor = gapped(shape)
    expected = np.pad(view, MARGIN, constant_values=-7)[under(enc.x_lengths, origin)]
    window = Window(memory, descriptor, enc.x_lengths, origin)
    tile = window.load_tile(enc, fill=-7)
    for p, y in itertools.product(np.ndindex(enc.p_lengths), np.ndindex(enc.y_lengths)):
        assert tile.thread_buffer(p)[enc.buffer_offset(y)] == expected[enc.x_index(p, y)]
    tile.buffers[...] *= 2
    window.store(tile)
    assert np.array_equal(window.load(fill=-14), 2 * expected)


def test_tiles_copy_a_ragged_matrix_through_padding_and_xor():
    source, middle, target = np.arange(35.0), np.zeros(35), np.zeros(35)
    plain = strided([5, 7])
    shuffled = plain.transform([PassThrough(5), Pad(7, 0, 1)]).transform([Xor([5, 8])])
    for origin in itertools.product(range(0, 5, 2), range(0, 8, 4)):
        Window(middle, shuffled, [2, 4], origin).store(Window(source, shuffled, [2, 4], origin).load(np.nan))
    Window(target, plain, [8, 8], [-1, -1]).store(Window(middle, plain, [8, 8], [-1, -1]).load(np.nan))
    assert np.array_equal(target, source)


def test_moving_leaves_the_first_window_and_shares_its_memory():
    memory = np.zeros((2, 3), dtype=np.uint8)
    first = Window(memory, strided([6]), [2], [0])
    first.moved([3]).store([8, 9])
    assert first.origin == (0,) and memory.tolist() == [[0, 0, 0], [8, 9, 0]]


def test_a_store_reaches_strided_memory_and_may_read_from_it():
    base = np.arange(8)
    Window(base[::-2], strided([4]), [3], [1]).store(base[::-2][:3])
    assert base.tolist() == [0, 3, 2, 5, 4, 7, 6, 7]


def test_elements_that_share_an_offset_must_agree():
    memory = np.zeros(2)
    window = Window(memory, strided([2]).transform([Replicate([2]), PassThrough(2)]), [2, 3], [0, 0])
    with pytest.raises(ValueError, match=r"\(0, 1\) and \(1, 1\) of the tile both go to offset 1"):
        window.store([[1, 2, 0], [1, 3, 0]])
    assert memory.tolist() == [0, 0]
    window.store([[np.nan, 2, 8], [np.nan, 2, 9]])
    np.testing.assert_array_equal(memory, [np.nan, 2])


def test_a_load_keeps_the_type_and_dropped_values_need_not_fit():
    assert Window(np.ones(1, np.float16), strided([1]), [2], [0]).load(-np.inf).tobytes() == (
        np.array([1, -np.inf], np.float16).tobytes()
    )
    memory = np.zeros(1, np.int8)
    Window(memory, strided([1]), [2], [0]).store([3.0, np.nan])
    assert memory[0] == 3


def on(memory):
    return Window(memory, strided([2, 2]), [2, 2], [0, 0])


REFUSED = [
    (lambda m: on(m.tolist()), TypeError, "so that a store can reach it"),
    (lambda m: on(m.reshape(2, 2).T), ValueError, "would copy it"),
    (lambda m: on(m[:3]), ValueError, "needs 4 elements of memory, but there are 3"),
    (lambda m: on(m.astype(str)), TypeError, "must hold numbers"),
    (lambda m: Window(m, [2, 2], [2, 2], [0, 0]), TypeError, "must be a Descriptor"),
    (lambda m: Window(m, strided([4]), [2, 2], [0]), ValueError, "1 in all"),
    (lambda m: Window(m, strided([4]), [0], [0]), ValueError, "at least 1"),
    (lambda m: Window(m, strided([4]), [10**12], [0]), ValueError, "limit is 4,194,304"),
    (lambda m: on(m).moved([0.5, 0]), TypeError, "whole number"),
    (lambda m: on(m).moved([2**63 - 1, 0]), ValueError, "overflows int64"),
    (lambda m: on(m).load(np.nan), ValueError, "fill has the value nan"),
    (lambda m: on(m).load(None), TypeError, "fill has the type object"),
    (lambda m: on(m).load([0, 0]), TypeError, "one number"),
    (lambda m: on(m).load_tile(layout.EXAMPLES["tiny"]), ValueError, r"\(4, 8\), but the window has \(2, 2\)"),
    (lambda m: on(m).load_tile("tiny"), TypeError, "must be an Encoding"),
    (lambda m: on(m).store([1, 2]), ValueError, r"shape \(2,\)"),
    (lambda m: on(m).store([[1, 2], [3, 300]]), ValueError, "value 300"),
    (lambda m: on(m).store([[1, 2], [3, 0.5]]), ValueError, "value 0.5"),
    (lambda m: on(m).store(np.full((2, 2), 1j)), TypeError, "complex"),
    (lambda m: on(np.broadcast_to(m, 4)).store(np.ones((2, 2))), ValueError, "read-only"),
    (lambda m: access_order([4, 6], [0, 0]), ValueError, "each dimension from 0 to 1 once"),
    (lambda m: access_order([4, 6], per_access=[1, 4]), ValueError, "must divide"),
    (lambda m: access_order([4, 6], per_access=[2]), ValueError, "2 in all"),
    (lambda m: access_order([4, 6], snake="no"), TypeError, "True or False"),
    (lambda m: access_order([10**6, 10**6]), ValueError, "limit is 4,194,304"),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSED)
def test_bad_input_is_refused_before_anything_is_written(call, error, message):
    memory = np.zeros(4, dtype=np.int8)
    with pytest.raises(error, match=message):
        call(memory)
    assert not memory.any()


def walk(counts, snake):
    """A box is walked as copies of the walk of its inner box; in a snake, every other copy is backwards."""
    if not counts:
        return [()]
    inner = walk(counts[1:], snake)
    return [(i, *place) for i in range(counts[0]) for place in (inner[::-1] if snake and i % 2 else inner)]


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 3)), min_size=1, max_size=4), st.booleans(), st.data())
def test_the_access_order_equals_a_recursive_walk(dims, snake, data):
    counts, widths = np.array(dims).T
    order = data.draw(st.permutations(range(len(dims))))
    starts = access_order(counts * widths, order, widths, snake)
    assert np.array_equal(starts[:, order], np.array(walk(counts[order].tolist(), snake)) * widths[order])
    assert not snake or (np.abs(np.diff(starts // widths, axis=0)).sum(axis=1) == 1).all()


def test_the_default_is_a_snake_along_rows_and_dim_order_lists_the_slowest_first():
    assert access_order([2, 3]).tolist() == [[0, 0], [0, 1], [0, 2], [1, 2], [1, 1], [1, 0]]
    starts = access_order([4, 4, 6], [2, 0, 1], [2, 2, 3])
    assert starts[:6].tolist() == [[0, 0, 0], [0, 2, 0], [2, 2, 0], [2, 0, 0], [2, 0, 3], [2, 2, 3]]
