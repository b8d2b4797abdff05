import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ckbook import layout
from tests.support import encodings, ground_truth

TINY, BLOCK_A = layout.EXAMPLES["tiny"], layout.EXAMPLES["block_a_128x32"]


def each(kind):
    cases = [case for case in ground_truth("distributions")["cases"] if case["kind"] == kind]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


@each("embed")
def test_embedding_equals_ck(case):
    outer, inner, expected = (layout.Encoding(**case[name]) for name in ("outer", "inner", "encoding"))
    assert layout.embed_encoding(outer, inner) == expected


@each("reduce")
def test_reducing_equals_ck(case):
    enc, expected = layout.Encoding(**case["input"]), layout.Encoding(**case["encoding"])
    assert layout.reduce_encoding(enc, case["reduce_dims"]) == expected
    assert layout.reduce_encoding(enc, [dim - len(enc.x_lengths) for dim in reversed(case["reduce_dims"])]) == expected


@given(encodings(), encodings())
def test_embedding_puts_an_inner_tile_in_each_outer_element(outer, inner):
    assume(len(outer.x_lengths) == len(inner.x_lengths) and outer.table().size * inner.table().size < 100_000)
    both = layout.embed_encoding(outer, inner)
    expected = outer.table()[:, None, :, None] * np.array(inner.x_lengths, dtype=int) + inner.table()[None, :, None, :]
    assert np.array_equal(both.table(), expected.reshape(both.table().shape))


@given(encodings(), st.data())
def test_after_a_reduction_a_thread_holds_what_it_had_a_part_of(enc, data):
    dims = [dim for dim in range(len(enc.x_lengths)) if data.draw(st.booleans())]
    reduced = layout.reduce_encoding(enc, dims)
    assert reduced.p_lengths == enc.p_lengths
    for before, after in zip(np.delete(enc.table(), dims, axis=2).tolist(), reduced.table().tolist(), strict=True):
        assert list(dict.fromkeys(map(tuple, before))) == list(map(tuple, after))


@pytest.mark.parametrize(
    ("call", "message"),
    [(lambda: layout.reduce_encoding(TINY, [2]), "between -2 and 1"),
     (lambda: layout.reduce_encoding(TINY, [1, -1]), "twice"),
     (lambda: layout.embed_encoding(layout.reduce_encoding(TINY, 1), TINY), "same number"),
     (lambda: layout.embed_encoding(TINY, TINY.to_cpp()), "from_cpp"),
     (lambda: layout.DistributedTile.from_array(TINY, np.zeros((8, 4))), r"\(4, 8\)"),
     (lambda: layout.DistributedTile(TINY, np.zeros((4, 8))), "threads, registers")],
)  # fmt: skip
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@given(encodings())
def test_a_tile_gives_each_thread_its_elements(enc):
    array = np.random.default_rng(0).random(enc.x_lengths[::-1]).T
    tile = layout.DistributedTile.from_array(enc, array)
    assert np.array_equal(tile.to_array(), array)
    for p in itertools.islice(np.ndindex(enc.p_lengths), 0, None, 7):
        assert tile.thread_buffer(p).tolist() == [array[enc.x_index(p, y)] for y in np.ndindex(enc.y_lengths)]


def test_copies_are_separate_and_must_agree_to_be_gathered():
    array = np.full(BLOCK_A.x_lengths, np.nan)
    tile = layout.DistributedTile.from_array(BLOCK_A, array)
    assert np.isnan(tile.to_array()).all()
    tile.thread_buffer([1, 0])[0] = 7
    assert np.isnan(array).all()
    with pytest.raises(ValueError, match=r"\(0, 0\) differ: wave 0, lane 0 has nan and wave 1, lane 0 has 7"):
        tile.to_array()
