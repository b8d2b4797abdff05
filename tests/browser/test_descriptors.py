import pytest

from .lab import click, hover, lit_cells

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

START = "import numpy as np\nfrom ckbook import viz\nfrom ckbook.layout.descriptors import Window, im2col, strided\n"


def test_a_pick_on_either_side_lights_the_other(lab):
    view = lab.run(START + "viz.DescriptorView(im2col(strided([1, 1, 3, 4]), 3, padding=1))")
    expect(hover(view, 0, 0)).to_have_text("(0, 0) is padding")
    click(view, 5, 8)
    expect(view).to_contain_text("Coordinate (5, 8) is at offset 10")
    expect(view).to_contain_text("(0, 0, 3, 3) → (0, 0, 2, 2)")
    expect(hover(view, 0, 10, grid=1)).to_have_text("offset 10: 6 coordinates")
    assert lit_cells(view, 1, 12, grid=1) == [[0, 10]]
    click(view, 0, 0, grid=1)
    expect(view).to_contain_text("share offset 0")
    assert lit_cells(view, 12, 9) == [[0, 4], [1, 3], [4, 1], [5, 0]]


def test_the_window_moves_over_the_edges_and_the_snake_turns_off(lab):
    view = lab.run(START + "viz.WindowView(Window(np.arange(10, 70), strided([6, 10]), [4, 4], [0, 0]), fill=-1)")
    click(view, 4, 8)
    expect(view).to_contain_text("Window at (4, 8). Elements loaded: 4")
    expect(hover(view, 1, 1, grid=1)).to_have_text("69, loaded")
    assert lit_cells(view, 9, 13) == [[row, column] for row in range(4, 8) for column in range(8, 12)]
    view.locator(".noUi-handle").first.press("Home")
    expect(view).to_contain_text("Window at (-3, 8). Elements loaded: 2")
    expect(hover(view, 0, 0, grid=1)).to_have_text("-1, the fill")
    view.get_by_label("access", exact=True).select_option("1 × 2")
    expect(hover(view, 1, 0, grid=2)).to_have_text("access 3")
    view.get_by_label("snake").uncheck()
    expect(view).to_contain_text("jumps between them: 3")
    expect(hover(view, 1, 0, grid=2)).to_have_text("access 2")
