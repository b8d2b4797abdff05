"""The cases of a record, under the GPU's limits of bandwidth and compute."""

import itertools
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ckbook import hardware

from ..palette import DARK_GREY, RED
from ..picture import faint_grid, plain_log_axis
from .record_view import (
    MARKERS,
    Case,
    Measure,
    Record,
    Records,
    RecordView,
    case_choice,
    colours_of,
    in_metric,
    ours_of,
    roofline_of,
    timings_by_kernel,
)

_OVERHANG = 1.6  # the factor by which the roof reaches past the outermost cases
_FIRST_MARKER_AREA, _OTHER_MARKER_AREA = 34, 14  # the first kernel's is larger, so that it shows from under the others
_RING_AREA = 190


class RooflinePlot(RecordView):
    """Plots the roofline of a benchmark record's GPU, with each case under it. One ``case`` is singled out."""

    def __init__(self, record: Records, *, case: int = 0, measure: Measure = None) -> None:
        super().__init__(record, measure)
        self.case = case_choice(self.record, case)
        self.finish(self.case)

    def height(self) -> float:
        return 4.2

    def plot(self, figure: SubFigure, record: Record) -> None:
        axes = figure.add_subplot()
        roof = roofline_of(record)
        intensities = [case["flops"] / case["bytes"] for case in record["cases"]]
        left = min(*intensities, roof.ridge) / _OVERHANG
        right = max(*intensities, roof.ridge) * _OVERHANG
        memory_label = f"memory: {roof.gb_per_s:,g} GB/s ({record['limits']['gb_per_s_source']})"
        compute_label = f"compute: {roof.tflops:g} TFLOP/s ({record['limits']['tflops_source']})"
        axes.plot([left, roof.ridge], [left / roof.ridge * roof.tflops, roof.tflops], "k--", label=memory_label)
        axes.plot([roof.ridge, right], [roof.tflops, roof.tflops], "k", label=compute_label)

        colours = colours_of(record)
        markers = itertools.cycle(MARKERS)
        for number, (name, timings) in enumerate(timings_by_kernel(record).items()):
            x = [intensities[timing.case_number] for timing in timings]
            y = [in_metric("TFLOP/s", timing.case, timing.result).median for timing in timings]
            area = _FIRST_MARKER_AREA if number == 0 else _OTHER_MARKER_AREA
            axes.scatter(x, y, s=area, marker=next(markers), color=colours[name], label=name)
        case = record["cases"][self.case.value]
        _single_out(axes, case, intensities[self.case.value])

        axes.set(xscale="log", yscale="log", xlabel="intensity (FLOP for each byte of A, B and C)", ylabel="TFLOP/s")
        _name_the_parts(axes, roof)
        plain_log_axis(axes.xaxis)
        plain_log_axis(axes.yaxis)
        axes.set_title(self.summary(record), loc="left", size=9)
        faint_grid(axes)
        figure.legend(frameon=False, loc="outside lower center", ncols=3)  # inside, the case's line can cross it

    def summary(self, record: Record) -> str:
        roof = roofline_of(record)
        case = record["cases"][self.case.value]
        work = hardware.Work(case["flops"], case["bytes"])
        ours = ours_of(case)
        return (
            f"{case['name']} is {roof.bound(work)}-bound, at {work.intensity:,.0f} FLOP/byte. The roof allows "
            f"{roof.microseconds(work):,.1f} µs; {ours['name']} takes {ours['median_us']:,.1f} µs."
        )


def _single_out(axes: Axes, case: Case, intensity: float) -> None:
    """A line at the case's intensity, which other cases can share, and a ring around ckbook's mark."""
    speed = in_metric("TFLOP/s", case, ours_of(case)).median
    axes.axvline(intensity, color=RED, linewidth=0.9, zorder=0)
    axes.scatter(intensity, speed, s=_RING_AREA, facecolors="none", edgecolors=RED, linewidths=1.6, label=case["name"])


def _name_the_parts(axes: Axes, roof: hardware.Roofline) -> None:
    """Mark the corner, and say what limits a kernel on each side of it."""
    axes.set_ylim(top=1.5 * roof.tflops)  # room for the words above the roof
    axes.axvline(roof.ridge, color=DARK_GREY, linestyle=":", linewidth=0.9, zorder=0)
    corner = f"the corner: {roof.ridge:,.0f} FLOP for each byte"
    axes.annotate(corner, (roof.ridge, roof.tflops), (-6, 4), textcoords="offset points", ha="right")
    at_the_foot: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "size": 10}
    axes.annotate("← memory-bound", (roof.ridge, 0), (-6, 8), ha="right", **at_the_foot)
    axes.annotate("compute-bound →", (roof.ridge, 0), (6, 8), ha="left", **at_the_foot)
