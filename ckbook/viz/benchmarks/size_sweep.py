"""Each kernel's speed as the problem grows."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ..controls import choice
from ..palette import DARK_GREY
from ..picture import faint_grid, plain_log_axis
from .record_view import (
    MARKERS,
    METRICS,
    WHISKERS,
    Measure,
    Record,
    Records,
    RecordView,
    Timing,
    colours_of,
    in_metric,
    mean_speeds,
    metric_name,
    timings_by_kernel,
)

_CLIFF = 0.75  # a kernel that keeps less than this share of its speed from one size to the next has a cliff


class SizeSweep(RecordView):
    """Plots a benchmark record as a line for each kernel, over the M of the cases. A cliff has its sizes named."""

    def __init__(self, record: Records, *, metric: str = "TFLOP/s", measure: Measure = None) -> None:
        super().__init__(record, measure)
        self.metric = choice("show", METRICS, metric)
        self.finish(self.metric)

    def plot(self, figure: SubFigure, record: Record) -> None:
        axes = figure.add_subplot()
        metric = self.metric.value
        colours = colours_of(record)
        markers = itertools.cycle(MARKERS)
        for name, timings in timings_by_kernel(record).items():
            sizes = [timing.case["shape"][0] for timing in timings]
            low, median, high = np.transpose([in_metric(metric, timing.case, timing.result) for timing in timings])
            axes.errorbar(
                sizes,
                median,
                yerr=[median - low, high - median],
                label=name,
                marker=next(markers),
                markersize=4,
                color=colours[name],
                elinewidth=0.8,
            )
        _name_the_cliff(axes, record, metric)

        axes.set_xscale("log", base=2)
        plain_log_axis(axes.xaxis)
        if metric == "µs":
            axes.set_yscale("log")
            plain_log_axis(axes.yaxis)
        else:
            axes.set_ylim(bottom=0)
        all_are_square = all(len(set(case["shape"])) == 1 for case in record["cases"])
        size_name = "M = N = K" if all_are_square else "M"
        axes.set(xlabel=f"{size_name}; {WHISKERS}", ylabel=metric_name(metric, record["cases"][0]))
        faint_grid(axes)
        axes.legend(frameon=False)

    def summary(self, record: Record) -> str:
        return mean_speeds(record)


def _name_the_cliff(axes: Axes, record: Record, metric: str) -> None:
    """Write the sizes before and after the steepest fall in speed, if that is a cliff."""
    steps = [step for timings in timings_by_kernel(record).values() for step in itertools.pairwise(timings)]
    cliffs = [step for step in steps if _share_kept(step) < _CLIFF]
    if not cliffs:
        return
    before, after = min(cliffs, key=_share_kept)
    offsets = ((22, -24), (-62, 18)) if metric == "µs" else ((6, 16), (14, -22))  # in points, clear of the line
    for timing, offset in zip((before, after), offsets, strict=True):
        size = timing.case["shape"][0]
        value = in_metric(metric, timing.case, timing.result).median
        pointer = {"arrowstyle": "-", "color": DARK_GREY, "linewidth": 0.8, "shrinkB": 3}
        axes.annotate(f"size {size:,}", (size, value), offset, textcoords="offset points", arrowprops=pointer)


def _share_kept(step: tuple[Timing, Timing]) -> float:
    """A kernel's speed at one size, divided by its speed at the size before."""
    before, after = (in_metric("TFLOP/s", timing.case, timing.result).median for timing in step)
    return after / before if before else 1
