import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbook import layout
from tests.support import ground_truth, table_hash

CK = ground_truth("block_maps")


def test_equals_cks_tables_id_for_id():
    for case in CK["tables"]:
        assert layout.tile_order("column_major", case["M0"], case["N0"]).tolist() == case["default"]
        if case["cache_aware"] is not None:
            assert layout.tile_order("xcd", case["M0"], case["N0"]).tolist() == case["cache_aware"]


def test_equals_cks_hashes():
    for case in CK["hashes"]:
        assert table_hash(layout.tile_order("column_major", case["M0"], case["N0"])) == case["default_sha256"]
        assert table_hash(layout.tile_order("xcd", case["M0"], case["N0"])) == case["cache_aware_sha256"]


@pytest.mark.parametrize("n_tiles", range(1, 8))
def test_xcd_works_where_ck_divides_by_zero(n_tiles):
    expected = [[block // n_tiles, (block + 1) % n_tiles] for block in range(40 * n_tiles)]
    assert layout.tile_order("xcd", 40, n_tiles).tolist() == expected


def test_small_orders():
    assert layout.tile_order("row_major", 2, 2).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert layout.tile_order("grouped", 3, 2, group_m=2).tolist() == [[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [2, 1]]


@given(st.sampled_from(layout.TILE_MAPS), st.integers(1, 100), st.integers(1, 100), st.integers(1, 20))
def test_every_map_visits_each_tile_once(name, m_tiles, n_tiles, group_m):
    order = layout.tile_order(name, m_tiles, n_tiles, group_m=group_m)
    assert sorted(map(tuple, order.tolist())) == list(itertools.product(range(m_tiles), range(n_tiles)))


@pytest.mark.parametrize("arguments", [("zigzag", 2, 2), ("xcd", 0, 2), ("xcd", 2.0, 2), ("grouped", 10**5, 10**5)])
def test_bad_arguments(arguments):
    with pytest.raises((ValueError, TypeError)):
        layout.tile_order(*arguments)


@pytest.mark.parametrize(
    ("tile_of", "grid", "block", "words"),
    [
        (lambda block, m, n: (block // m, block % m), (1, 2), 1, "outside the grid"),
        (lambda block, m, n: (block % m, block % n), (2, 2), 2, "which block 0 already has"),
        (lambda block, m, n: (block // (n // 8 * 8), 0), (1, 1), 0, "ZeroDivisionError"),
        (lambda block, m, n: (block / n, block % n), (1, 1), 0, "not a pair of whole numbers"),
        (lambda block, m, n: None, (1, 1), 0, "gets None"),
    ],
)
def test_check_finds_the_smallest_failure(tile_of, grid, block, words):
    report = layout.check_tile_map(tile_of)
    assert (bool(report), report.grid, report.block) == (False, grid, block)
    assert words in report.message


def test_check_passes_a_right_map():
    assert layout.check_tile_map(lambda block, m, n: divmod(block, n), up_to=12).passed
