import io
import itertools
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.image
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from ckbook import bench, layout, viz
from ckbook.layout.readers.arguments import read_constants
from ckbook.viz import palette
from ckbook.viz.reduction.online_softmax import online_steps
from ckbook.viz.thread_map import thread_cells, waves_and_lanes
from tests.support import ROOT, encodings

EXAMPLES = layout.EXAMPLES
VIEWS = {
    "softmax": lambda: viz.OnlineSoftmax(tile=3),
    "occupancy": viz.OccupancyPlot,
    "timeline": lambda: viz.PipelineTimeline(stages=3),
    "gradients": viz.StreamGradients,
    "attention": lambda: viz.AttentionTiles(step=2, causal=True),
    "explorer": lambda: viz.Explorer(EXAMPLES["block_a_128x32"], colour="register", wave=1),
    "steps": lambda: viz.GemmSteps(40, 70, 20, block=5, step=1),
    "player": lambda: viz.TilePlayer(5, 9, lambda block, m, n: divmod(block, n), arch="sm80"),
    "comparison": lambda: viz.Comparison(bench.shipped("gemm"), metric="× peer"),
    "ladder": lambda: viz.Ladder(bench.shipped("gemm_ladder"), metric="µs"),
    "sweep": lambda: viz.SizeSweep(bench.shipped("gemm_sweep"), metric="µs"),
    "tokens": lambda: viz.TokenSweep(bench.all_shipped("mhc_deepseek")),
    "roofline": lambda: viz.RooflinePlot(bench.shipped("gemm_shapes"), case=3),
    "traffic": lambda: viz.MapTraffic(bench.shipped("gemm_maps"), case=1),
}


def svg_text(view):
    return "".join(ElementTree.fromstring(view.picture("svg")).itertext())


@pytest.mark.parametrize("name", VIEWS)
def test_every_view_leaves_a_picture_and_stable_facts(name, tmp_path):
    view = VIEWS[name]()
    bundle = view._repr_mimebundle_()
    assert {"image/png", "text/plain", "application/vnd.jupyter.widget-view+json"} == bundle.keys()
    assert bundle["text/plain"] == repr(view) == repr(VIEWS[name]())
    view.save(tmp_path / "picture.PNG")
    assert matplotlib.image.imread(tmp_path / "picture.PNG").std() > 0.05
    assert svg_text(view).strip()


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=24), st.integers(3, 9))
def test_the_online_softmax_ends_with_the_whole_rows_maximum_and_sum(scores, block):
    last = online_steps(np.array(scores), block)[-1]
    assert last.largest == max(scores)
    assert sum(last.shares) == pytest.approx(np.exp(np.array(scores) - max(scores)).sum())


@given(encodings())
def test_the_hover_text_is_the_encodings_answer(enc):
    cells, (_, lanes) = thread_cells(enc, "lane", None, None), waves_and_lanes(enc)
    for flat, x in enumerate(itertools.product(*map(range, enc.x_lengths))):
        first, *splits = cells.text(cells.hover, *divmod(flat, cells.colours.shape[1])).split("\n")
        owners = enc.owners(x)
        threads = [np.ravel_multi_index(p, enc.p_lengths) if p else 0 for p, _ in owners[:4]]
        assert first.startswith(f"({', '.join(map(str, x))}) is in ")
        assert re.findall(r"wave (\d+), lane (\d+)", first) == [tuple(map(str, divmod(t, lanes))) for t in threads]
        assert first.endswith(f"register {enc.buffer_offset(owners[0][1])}")
        assert tuple(tuple(map(int, re.findall(r"(\d+)×", line))) for line in splits) == enc.h_index(x)


def test_picking_a_second_holder_lights_and_labels_its_elements():
    enc = EXAMPLES["block_a_128x32"]
    cells = thread_cells(enc, "wave", wave=1, lane=7)
    assert np.argwhere(cells.lit).tolist() == sorted(enc.table()[64 + 7].tolist())
    assert set(cells.colours[cells.lit]) == {1}


def test_picking_a_cell_goes_through_its_holders():
    view, seen = viz.Explorer(EXAMPLES["block_a_128x32"]), []
    for _ in range(3):
        view._on_pick((5, 0))
        seen.append((view.wave.value, view.lane.value))
    assert seen == [(0, 5), (1, 5), ("all", "all")]


def test_the_still_picture_shows_what_is_picked():
    def share_in_colour(view, colour):
        pixels = matplotlib.image.imread(io.BytesIO(view.picture()))[..., :3]
        return (np.abs(pixels - to_rgb(colour)).max(axis=2) < 0.01).mean()

    view = viz.Explorer(EXAMPLES["tiny"], lane=1)
    assert share_in_colour(view, palette.ORANGE) > 0.04 > 0.002 > share_in_colour(view, palette.BLUE)


def test_a_failed_paste_loses_nothing():
    view = viz.Explorer(EXAMPLES["tiny"], lane=3)
    too_large = layout.Encoding([], [[2048], [2048]], [[1]], [[0]], [2], [0]).to_cpp()
    for text, words in (("<script>", "found no"), (too_large, "over the limit")):
        view.paste.text.value = text
        view.paste.read()
        assert words in view.paste.message.value
        assert (view.encoding, view.lane.value, view.paste.text.value) == (EXAMPLES["tiny"], 3, text)


def test_one_of_several_pasted_encodings_can_be_chosen():
    view = viz.Explorer()
    view.paste.text.value = f"{EXAMPLES['tiny'].to_cpp()};\n{EXAMPLES['row_load'].to_cpp()};"
    view.paste.names.value = "which=1"
    view.paste.read()
    assert view.encoding == EXAMPLES["row_load"]


def test_constants_as_people_type_them():
    expected = {"kM": 32, "Impl::kN": 16, "f<A, B>()": 8}
    assert read_constants(" kM=32;\u00a0Impl::kN = 0x10 f<A, B>() = 8, later = ,") == expected
    with pytest.raises(ValueError, match="name = whole number"):
        read_constants("kM = 3.5")


def test_text_from_a_record_stays_text():
    device = '<b onmouseover="x()">$\\frac$ & co'
    view = viz.Ladder(bench.shipped("gemm_ladder") | {"device": device})
    assert device in svg_text(view)
    assert "<b" not in view.as_html() and '"x()"' not in view.as_html()


def test_plots_say_where_their_numbers_come_from():
    mine = bench.shipped("gemm") | {"shipped": False, "device": "my GPU"}
    view = viz.Comparison(bench.shipped("gemm"), measure=lambda suite: mine)
    view.measure()
    assert re.findall(r"Measured on (\w+)[^(\n]*(\(shipped)?", svg_text(view)) == [("NVIDIA", "(shipped"), ("my", "")]


def test_the_reader_chooses_among_several_gpus_and_keeps_their_own():
    first = bench.shipped("gemm_ladder")
    view = viz.Ladder([first, first | {"device": "another"}])
    view.add(first | {"device": "mine"})
    assert view.gpu in view.children[0].children
    view.gpu.label = "another"
    assert re.findall(r"Measured on (\w+)", view._image.value) == ["another", "mine"]

    alone = viz.Ladder([first])
    assert alone.gpu not in alone.children[0].children


def test_the_token_sweep_draws_only_the_cases_that_differ_in_their_tokens():
    record = bench.shipped("mhc_deepseek")
    for case in record["cases"]:
        is_swept = re.fullmatch(r"pre, \d+ x 4096", case["name"])
        for result in case["results"]:
            time = 10 if result["peer"] else 8 if is_swept else 20
            result |= {"p20_us": time, "median_us": time, "p80_us": time}
    view = viz.TokenSweep(record)
    assert "DeepGEMM + TileKernels, by tokens. 1: 1.25; 8: 1.25;" in view.facts()
    assert view.facts().endswith("32,768: 1.25.")
    assert svg_text(view).count("1.25") >= 11
    assert "0.50" not in view.facts()


def test_a_measurement_that_fails_is_reported_in_the_widget():
    def no_gpu(suite):
        raise RuntimeError("no GPU <here>")

    view = viz.Comparison(bench.shipped("gemm"), measure=no_gpu)
    view.measure()
    assert "Nothing was measured: no GPU &lt;here&gt;" in view.message.value
    assert len(view.records) == 1


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: viz.Explorer(42), "an Encoding, C"),
        (lambda: viz.Explorer(colour="thread"), "'wave', 'lane', 'register'"),
        (lambda: viz.Explorer(lane=64), "lane must be one of"),
        (lambda: viz.Explorer().save("picture.jpg"), "'png' or 'svg'"),
        (lambda: viz.GemmSteps(step=3), "between 0 and 2"),
        (lambda: viz.TilePlayer(4, 4, lambda block, m, n: (0, 0)), "block 0 already has"),
        (lambda: viz.TilePlayer(1000, 4), "between 1 and 256"),
        (lambda: viz.SizeSweep("gemm"), "bench.shipped"),
        (lambda: viz.SizeSweep([]), "bench.shipped"),
        (lambda: viz.Comparison([bench.shipped("gemm"), bench.shipped("permute")]), "must be of one suite"),
        (lambda: viz.TokenSweep(bench.shipped("mhc")), "draws the suite 'mhc_deepseek'"),
    ],
)
def test_bad_input(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_layouts_widgets_and_records_load_neither_torch_nor_triton():
    code = (
        "import sys; from ckbook import bench, hardware, layout, viz; viz.Explorer(layout.EXAMPLES['tiny']).picture();"
        "viz.Ladder(bench.shipped('gemm_ladder')); print({'torch', 'triton'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"
