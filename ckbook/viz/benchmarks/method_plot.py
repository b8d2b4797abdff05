"""Where each method of reducing wins."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ..palette import BLUE, GREEN, ORANGE, PINK
from ..picture import faint_grid, left_title, plain_log_axis
from .record_view import Measure, Record, Records, RecordView, peer_of

_METHODS = {"threadwise": (GREEN, "^"), "blockwise": (ORANGE, "s"), "two_call": (BLUE, "o"), "atomic": (PINK, "v")}
"""Each with its colour and its marker."""
_TITLES = {1: "A row is contiguous", 0: "A row is strided, as in a sum of columns"}
"""By the dimension that is reduced."""

_Speeds = dict[int, dict[str, float]]
"""By the length of a row, and then by kernel: the speed, in % of a plain read."""


class MethodPlot(RecordView):
    """Plots a record of the suite "reduce_methods": each method's speed, from many short rows to a few long ones."""

    def __init__(self, record: Records, *, measure: Measure = None) -> None:
        super().__init__(record, measure)
        if self.record["suite"] != "reduce_methods":
            raise ValueError(f"MethodPlot draws the suite 'reduce_methods', not {self.record['suite']!r}")
        self.finish()

    def height(self) -> float:
        return 4.5

    def plot(self, figure: SubFigure, record: Record) -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        for axes, (dim, title) in zip((left, right), _TITLES.items(), strict=True):
            _draw_speeds(axes, _speeds(record, dim))
            left_title(axes, title)
        _, top = left.get_ylim()
        left.set_ylim(0, max(105, top))
        left.set_ylabel("speed, in % of a plain read")
        handles, labels = left.get_legend_handles_labels()
        figure.legend(handles, labels, frameon=False, loc="outside lower center", ncols=3)

    def summary(self, record: Record) -> str:
        return " ".join(f"{title}: the fastest is {_winners(_speeds(record, dim))}." for dim, title in _TITLES.items())


def _speeds(record: Record, dim: int) -> _Speeds:
    """Of the cases that reduce ``dim``, with which their names end."""
    speeds = {}
    for case in record["cases"]:
        if case["name"].endswith(str(dim)):
            read_time = peer_of(case)["median_us"]
            length = case["shape"][dim]
            speeds[length] = {result["name"]: 100 * read_time / result["median_us"] for result in case["results"]}
    return speeds


def _draw_speeds(axes: Axes, speeds: _Speeds) -> None:
    """A line for each method, and a ring for the one that `reduce` chooses by itself."""
    for method, (colour, marker) in _METHODS.items():
        lengths = [length for length in speeds if method in speeds[length]]
        if lengths:
            its_speeds = [speeds[length][method] for length in lengths]
            stops_early = max(lengths) < max(speeds)
            label = f"{method} (too slow to time past K = {max(lengths):,})" if stops_early else method
            axes.plot(lengths, its_speeds, color=colour, marker=marker, markersize=4, label=label)
    chosen = [by_kernel["ckbook"] for by_kernel in speeds.values()]
    axes.scatter(
        list(speeds), chosen, s=90, facecolors="none", edgecolors="black", label="reduce's own choice", zorder=3
    )
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(speeds))
    plain_log_axis(axes.xaxis)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.0f}")  # also a million and more in full
    axes.tick_params(axis="x", labelrotation=90)
    axes.set_xlabel("K, the length of a row\n← many short rows          a few long rows →")
    faint_grid(axes)


def _winners(speeds: _Speeds) -> str:
    """Such as "threadwise at K = 4 to 16; blockwise at K = 64"."""

    def fastest(length: int) -> str:
        return max(_METHODS, key=lambda method: speeds[length].get(method, 0))

    spans = []
    for method, lengths in itertools.groupby(sorted(speeds), fastest):
        first, *later = lengths
        span = f"{first:,} to {later[-1]:,}" if later else f"{first:,}"
        spans.append(f"{method} at K = {span}")
    return "; ".join(spans)
