import pytest
import torch

from ckbook import exercises, runtime, viz


def transposing(rows, cols):
    exercise = exercises.get("tile_transpose")
    grid = (-(-rows // 4), -(-cols // 4))
    return runtime.trace(
        exercise.build(exercise.answer), grid, torch.ones(rows, cols), torch.ones(cols, rows), rows, cols, cols, 4
    )


def labels(view, tensor):
    cells = view._cells(tensor)
    rows, columns = cells.colours.shape
    return ["".join(cells.text(cells.label, r, c) or "." for c in range(columns)) for r in range(rows)]


def test_shows_reads_writes_and_where_masked_lanes_point():
    view = viz.TracePlayer(transposing(3, 6), program=1)
    assert labels(view, "src_ptr") == ["....RR", "××..RR", "××..RR", "××..××", "××...."]
    assert labels(view, "dst_ptr")[3:7] == ["...", "WWW", "WWW", "×××"]
    assert repr(view).startswith("Program (0, 1). Elements read: 6 of src_ptr (10 more masked off); written: 6 of")
    assert view.picture().startswith(b"\x89PNG")


def test_refuses_what_it_cannot_draw():
    huge = runtime.Trace("k", (1, 1, 1), {"x": (1024, 1024)})
    with pytest.raises(ValueError, match="limit for drawing is 262,144"):
        viz.TracePlayer(huge)
    with pytest.raises(TypeError, match=r"runtime\.trace"):
        viz.TracePlayer(None)
