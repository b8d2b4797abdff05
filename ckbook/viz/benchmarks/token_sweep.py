"""The time of mHC's `pre` as the number of tokens grows."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import LogLocator

from ..palette import DARK_GREY
from ..picture import faint_grid, left_title, plain_log_axis
from .record_view import (
    MARKERS,
    WHISKERS,
    Measure,
    Record,
    Records,
    RecordView,
    Timing,
    colours_of,
    in_metric,
    ours_of,
    peer_of,
    timings_by_kernel,
)

_COPY = "a copy of x"  # it is drawn only if the record has no other peer
_STEEP_CLIMB = 0.08  # of the peer's speed, from one point to the next


class TokenSweep(RecordView):
    """Plots a record of the suite "mhc_deepseek": the time of `pre` over the number of tokens, and the speed-up."""

    def __init__(self, record: Records, *, measure: Measure = None) -> None:
        super().__init__(record, measure)
        if self.record["suite"] != "mhc_deepseek":
            raise ValueError(f"TokenSweep draws the suite 'mhc_deepseek', not {self.record['suite']!r}")
        self.finish()

    def height(self) -> float:
        return 5.2

    def plot(self, figure: SubFigure, record: Record) -> None:
        # The times span a factor of 50, which hides a gain of a fifth. So the gain has a panel of its own.
        times, speeds = figure.subplots(2, 1, sharex=True)
        sweep = _only_the_sweep(record)
        first_case = sweep["cases"][0]
        peer, ours = peer_of(first_case)["name"], ours_of(first_case)["name"]
        colours = colours_of(sweep) | {f"{peer}, with PDL": DARK_GREY}
        for (name, timings), marker in zip(timings_by_kernel(sweep).items(), itertools.cycle(MARKERS)):
            if name == peer or name != _COPY:
                style = {"label": name, "color": colours[name], "marker": marker, "zorder": 3 if name == ours else 2}
                _draw_line(times, timings, "µs", style)
                _draw_line(speeds, timings, "× peer", style)
        _write_speeds(speeds, timings_by_kernel(sweep)[ours], colours[ours])

        left_title(times, f"pre on four bf16 streams of {first_case['shape'][1]:,}: lower is better")
        times.set(yscale="log", ylabel="time (µs)")
        times.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        plain_log_axis(times.yaxis)
        times.legend(frameon=False)

        left_title(speeds, f"The same as speed, with {peer} as 1: higher is better")
        speeds.set(xscale="log", xlabel=f"tokens; {WHISKERS}", ylabel="speed", ymargin=0.15)
        speeds.set_xticks([case["shape"][0] for case in sweep["cases"]])
        plain_log_axis(speeds.xaxis)
        speeds.tick_params(axis="x", labelsize=8)
        for axes in (times, speeds):
            axes.minorticks_off()
            faint_grid(axes)

    def summary(self, record: Record) -> str:
        cases = _only_the_sweep(record)["cases"]
        speeds = [f"{case['shape'][0]:,}: {in_metric('× peer', case, ours_of(case)).median:.2f}" for case in cases]
        return f"ckbook's speed against {peer_of(cases[0])['name']}, by tokens. {'; '.join(speeds)}."


def _only_the_sweep(record: Record) -> Record:
    """The record with only the cases that differ from its first in nothing but the number of tokens."""
    _, width = record["cases"][0]["shape"]
    swept = [case for case in record["cases"] if case["name"] == f"pre, {case['shape'][0]} x {width}"]
    return {**record, "cases": swept}


def _draw_line(axes: Axes, timings: list[Timing], metric: str, style: dict[str, Any]) -> None:
    tokens = [timing.case["shape"][0] for timing in timings]
    low, median, high = np.transpose([in_metric(metric, timing.case, timing.result) for timing in timings])
    axes.errorbar(tokens, median, yerr=[median - low, high - median], markersize=4, elinewidth=0.8, **style)


def _write_speeds(axes: Axes, timings: list[Timing], colour: str) -> None:
    speeds = [in_metric("× peer", timing.case, timing.result).median for timing in timings]
    next_speeds = [*speeds[1:], speeds[-1]]
    for timing, speed, next_speed in zip(timings, speeds, next_speeds, strict=True):
        place = (timing.case["shape"][0], speed)
        # Where the line climbs steeply, it would run through a label that is centred above its point.
        alignment = "right" if next_speed - speed > _STEEP_CLIMB else "center"
        axes.annotate(f"{speed:.2f}", place, (0, 7), textcoords="offset points", ha=alignment, size=8, color=colour)
