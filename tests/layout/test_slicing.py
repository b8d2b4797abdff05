import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbook import layout
from tests.support import encodings, ground_truth

TRUTH = ground_truth("slices")
each_sequence = pytest.mark.parametrize("case", TRUTH["sequences"], ids=lambda case: case["name"])
each_slice = pytest.mark.parametrize("case", TRUTH["slices"], ids=lambda case: case["name"])
BLOCK_C = layout.EXAMPLES["block_c_128x128"]


def lists(value):
    return [lists(item) for item in value] if isinstance(value, tuple) else value


def brute_force(enc, begins, ends):
    """The registers that every thread keeps, or why there are none."""
    table = enc.table()
    inside = ((table >= begins) & (table < ends)).all(axis=2)
    if (inside != inside[0]).any():
        return "splits_threads"
    kept = np.argwhere(inside[0].reshape(enc.y_lengths or (1,)))
    return np.flatnonzero(inside[0]) if len(kept) == np.prod(np.ptp(kept, axis=0) + 1) else "not_a_box"


@st.composite
def deep_encodings(draw):
    """One or two dimensions of up to four factors, mostly owned by a Y, so that many windows are nearly legal."""
    hs = draw(st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=4), min_size=1, max_size=2))
    hs[1:] = [lengths[:2] for lengths in hs[1:]]
    factors = draw(st.permutations([(dim + 1, i) for dim, lengths in enumerate(hs) for i in range(len(lengths))]))
    p = [factor for factor in factors if draw(st.integers(0, 3)) == 0]
    ys = [factor for factor in factors if factor not in p]
    return layout.Encoding([], hs, [[f[0] for f in p]], [[f[1] for f in p]], [f[0] for f in ys], [f[1] for f in ys])


any_encoding = st.one_of(encodings(), deep_encodings())


@st.composite
def windows(draw, legal=False):
    enc = draw(any_encoding)
    ranges = [
        draw(st.sampled_from(layout.legal_windows(enc, dim)))
        if legal or draw(st.integers(0, 2)) == 0
        else sorted(draw(st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True)))
        for dim, size in enumerate(enc.x_lengths)
    ]
    return enc, [r[0] for r in ranges], [r[1] for r in ranges]


@each_sequence
def test_the_scan_equals_ck(case):
    arguments = (case["lengths"], case["slice_size"], case["mask"])
    steps = layout.reverse_slice_steps(*arguments)
    if case["ck"] is None:
        assert steps[-1].left != 1
        with pytest.raises(layout.SliceError, match="must divide"):
            layout.reverse_slice_sequence(*arguments)
    else:
        assert lists(layout.reverse_slice_sequence(*arguments)) == list(case["ck"].values())
        assert [step.taken for step in reversed(steps)] == case["ck"]["slice_lengths"]


def test_the_scan_tells_its_steps():
    assert [str(step) for step in layout.reverse_slice_steps([4, 3, 2], 4, [True, False, True])] == [
        "factor 2 takes gcd(2, 4) = 2, which leaves 4 / 2 = 2",
        "factor 1 is masked: it keeps all 3, and 2 is still left",
        "factor 0 takes gcd(4, 2) = 2, which leaves 2 / 2 = 1",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([4, 0], 2), "each length"), (([4], -2), "size"), (([4], 2.0), "whole"), (([4], 2, [1, 1]), "mask"),
     (([4], 2, [2]), "mask"), (("42", 2), "list or tuple"), (([], 2), "must divide")],
)  # fmt: skip
def test_the_scan_refuses_bad_input(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        layout.reverse_slice_sequence(*arguments)


@each_slice
def test_slices_equal_the_ground_truth(case):
    enc = layout.Encoding(**case["encoding"])
    if case["impossible"]:
        with pytest.raises(layout.SliceError) as raised:
            layout.slice_distribution(enc, case["begins"], case["ends"])
        assert raised.value.reason == case["impossible"]
        for window in raised.value.nearest:
            assert not isinstance(brute_force(enc, *window), str)
        return
    part, expected = layout.slice_distribution(enc, case["begins"], case["ends"]), case["expected"]
    assert part.encoding == layout.Encoding(**case["encoding"] | {"hs_lengthss": expected["hs_lengthss"]})
    assert (list(part.y_origins), list(part.y_lengths)) == (expected["y_origins"], expected["y_lengths"])
    assert part.source_offsets.tolist() == expected["source_offsets"]


@each_slice
def test_the_model_of_ck_equals_ck(case):
    enc = layout.Encoding(**case["encoding"])
    ck = layout.ck_slice(enc, case["begins"], case["ends"])
    assert (ck.refusal, ck.wrong_because) == (case["ck_refusal"], case["ck_wrong_because"])
    assert lists((ck.hs_lengthss, ck.y_origins, ck.y_lengths)) == (
        list(case["ck"].values()) if case["ck"] else [None] * 3
    )
    assert ck.possible == (case["expected"] is not None)
    assert "Later CK rewrote" in str(ck)
    if case["ck_source_offsets"] is None:
        assert (ck.verdict, ck.source_offsets, ck.elements.any()) == ("refused", None, False)
    else:
        assert ck.verdict == ("right" if case["ck_is_right"] else "silently wrong")
        assert ck.source_offsets.tolist() == case["ck_source_offsets"]
        copied = enc.table()[:, case["ck_source_offsets"]].reshape(-1, len(enc.x_lengths))
        assert np.array_equal(np.argwhere(ck.elements), np.unique(copied, axis=0))


def test_ck_returns_the_left_half_for_the_right_half():
    text = str(layout.ck_slice(BLOCK_C, [0, 64], [None, None]))
    assert "silently wrong" in text
    assert "X0 = 0-127 and X1 = 0-63" in text


@given(windows())
def test_slices_and_refusals_equal_brute_force(window):
    enc, begins, ends = window
    expected = brute_force(*window)
    if not isinstance(expected, str):
        part = layout.slice_distribution(*window)
        assert np.array_equal(part.source_offsets, expected)
        assert np.array_equal(part.encoding.table() + begins, enc.table()[:, expected])
        return
    with pytest.raises(layout.SliceError) as raised:
        layout.slice_distribution(*window)
    error = raised.value
    assert (error.reason, error.factor.space) == (expected, "P" if expected == "splits_threads" else "Y")
    assert error.nearest
    assert not any(isinstance(brute_force(enc, *near), str) for near in error.nearest)
    if expected == "splits_threads":
        held = [enc.table()[np.ravel_multi_index(p, enc.p_lengths)] for p in error.threads]
        keeps, drops = (((x >= begins) & (x < ends)).all(axis=1) for x in held)
        assert (keeps & ~drops).any()


@pytest.mark.parametrize("owners", list(itertools.product("PY", repeat=3)), ids="".join)
@pytest.mark.parametrize("lengths", [(2, 3, 2), (3, 1, 4), (1, 4, 3)], ids=str)
def test_every_range_of_a_dimension_is_listed_or_has_the_nearest_offered(lengths, owners):
    p, ys = ([i for i in range(3) if owners[i] == space] for space in "PY")
    enc = layout.Encoding([], [lengths], [[1] * len(p)], [p], [1] * len(ys), ys)
    ranges = list(itertools.combinations(range(13), 2))
    legal = [(b, e) for b, e in ranges if not isinstance(brute_force(enc, [b], [e]), str)]
    assert layout.legal_windows(enc, -1) == sorted(legal, key=lambda r: (r[1] - r[0], r[0]))
    assert layout.legal_windows(enc, 0, length=4) == [(b, e) for b, e in legal if e - b == 4]
    for begin, end in set(ranges) - set(legal):
        with pytest.raises(layout.SliceError) as raised:
            layout.slice_distribution(enc, [begin], [end])
        offered = [(b[0], e[0]) for b, e in raised.value.nearest]
        for distances in (
            lambda rs, begin=begin, end=end: [e - b for b, e in rs if b <= begin and end <= e],
            lambda rs, begin=begin, end=end: [b - e for b, e in rs if begin <= b and e <= end],
            lambda rs, begin=begin, end=end: [abs(b - begin) for b, e in rs if e - b == end - begin],
        ):
            assert min(distances(offered), default=None) == min(distances(legal), default=None)


def test_why_is_my_64x16_slice_refused():
    enc = layout.Encoding(
        [], [[2, 2, 16], [2, 2, 1, 4, 4]], [[1, 2], [2, 1]], [[1, 1], [3, 2]], [1, 2, 2, 2], [0, 0, 2, 4]
    )
    with pytest.raises(layout.SliceError) as raised:
        layout.slice_distribution(enc, [0, 0], [64, 16])
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.factor.major, error.factor.minor, error.nearest) == (2, 1, (((0, 0), (64, 32)),))
    assert str(error) == (
        "cannot slice [0:64, 0:16]: it cuts factor (2, 1), the 2 at place 1 of X1 = [2, 2, 1, 4, 4], owned by P0, the "
        "wave.\nThreads would keep different registers. In register 0, wave 0, lane 0 holds (0, 0), which is inside "
        "the window, but wave 1, lane 0 holds (0, 16), which is outside.\nOn X1, begin and end must be multiples of "
        "32; the least width that works is 32.\nNearest legal windows: [0:64, 0:32] (grown)."
    )


@pytest.mark.parametrize(
    ("begins", "ends", "message"),
    [([0, 0], [0, 64], "None, not 0"), ([0, -64], [None, None], "negative"), ([64, 0], [64, 64], "not lengths"),
     ([0, 64], [128, 192], "past its end"), ([0, 10**30], [None, 10**31], "past its end"), ([0], [128], "one entry"),
     ([0, 0.0], [128, 64], "whole number"), (0, 64, "list or tuple")],
)  # fmt: skip
def test_bad_windows_are_named(begins, ends, message):
    with pytest.raises((ValueError, TypeError), match=message):
        layout.slice_distribution(BLOCK_C, begins, ends)


def test_ck_refuses_a_window_far_outside():
    assert layout.ck_slice(BLOCK_C, [10**30, 0], [10**30 + 64, 128]).verdict == "refused"


def test_a_list_of_too_many_windows_is_refused():
    enc = layout.Encoding([], [[1 << 20]], [], [], [1], [0])
    with pytest.raises(ValueError, match="pass a length"):
        layout.legal_windows(enc, 0)
    assert len(layout.legal_windows(enc, 0, (1 << 20) - 2)) == 3


@given(windows(legal=True))
def test_get_and_set_equal_numpy(window):
    enc, begins, ends = window
    array, where = np.arange(np.prod(enc.x_lengths, dtype=int)).reshape(enc.x_lengths), tuple(map(slice, begins, ends))
    tile = layout.DistributedTile.from_array(enc, array)
    part = layout.get_slice_tile(tile, begins, ends)
    assert np.array_equal(part.to_array(), array[where])
    part.buffers[...] += 1000
    assert np.array_equal(tile.to_array(), array)
    layout.set_slice_tile(tile, part, begins, ends)
    array[where] += 1000
    assert np.array_equal(tile.to_array(), array)


def test_a_thread_slices_only_its_own_buffer():
    enc = layout.EXAMPLES["block_a_128x32"]  # two waves hold each element; here their copies differ
    tile = layout.DistributedTile(
        enc, np.arange(enc.thread_count).repeat(enc.buffer_size).reshape(enc.thread_count, -1)
    )
    part = layout.get_slice_tile(tile, [0, 8], [None, 16])
    assert (part.buffers == np.arange(enc.thread_count)[:, None]).all()


def test_set_refuses_another_distribution_and_writes_nothing():
    tile = layout.DistributedTile.from_array(layout.EXAMPLES["tiny"], np.zeros((4, 8), dtype=int))
    half = layout.slice_distribution(tile.encoding, [2, 0], [4, 8]).encoding
    swapped = layout.Encoding([], [[2], [4, 2]], [[2, 1]], [[0, 0]], [2], [1])
    for enc, value, message in ((tile.encoding, 1, "shape"), (swapped, 1, "other threads"), (half, 0.5, "float64")):
        with pytest.raises((ValueError, TypeError), match=message):
            layout.set_slice_tile(
                tile, layout.DistributedTile.from_array(enc, np.full(enc.x_lengths, value)), [2, 0], [4, 8]
            )
    assert not tile.buffers.any()
    respelled = layout.Encoding([], [[2], [4, 2]], [[1, 2]], [[0, 0]], [2], [1])
    layout.set_slice_tile(
        tile, layout.DistributedTile.from_array(respelled, np.ones((2, 8), dtype=int)), [2, 0], [4, 8]
    )
    assert tile.to_array().sum(axis=1).tolist() == [0, 0, 8, 8]


def test_a_refusal_mentions_the_other_dimensions_at_fault():
    enc = layout.EXAMPLES["block_c_128x128"]
    with pytest.raises(layout.SliceError, match="not free on X1 either"):
        layout.slice_distribution(enc, [0, 0], [16, 16])
    with pytest.raises(layout.SliceError) as caught:
        layout.slice_distribution(enc, [0, 0], [16, 64])
    assert "either" not in str(caught.value)


def test_cks_needless_refusal_names_the_factor():
    enc = layout.Encoding([], [[4], [3, 2]], [[1]], [[0]], [2, 2], [0, 1])
    text = str(layout.ck_slice(enc, [0, 0], [None, 2]))
    assert "it needs a Y at place 0 of X0, although that dimension is not sliced, and finds P0" in text
