"""The modelled traffic of each way to run mHC, beside the measured times.

A unit of traffic is one stream of all tokens. A unit of time is how long that takes at the speed of a plain copy.
"""

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from ckbook import hardware
from ckbook.hardware import MemoryPass

from ..benchmarks.record_view import Case, Measure, Record, Records, RecordView, case_choice
from ..palette import BLUE, GREY
from ..picture import left_title
from .diagram import kernel_labels

_MODEL_COLOUR = "#f5d999"
_ROOM_FOR_NUMBERS = 1.1  # an axis is this much longer than its longest bar


class MhcTraffic(RecordView):
    """Plots a record of an mHC suite: each schedule's modelled memory traffic, above the measured times.

    ``job`` is "pre", "post", "post_pre" or "layer". Its first case is shown.
    """

    def __init__(self, record: Records, job: str = "pre", *, measure: Measure = None) -> None:
        super().__init__(record, measure)
        if not self.record["suite"].startswith("mhc") or self.record["suite"] == "mhc_model":
            raise ValueError(f"MhcTraffic draws the suites of mHC's kernels, not {self.record['suite']!r}")
        jobs = [_job(case) for case in self.record["cases"]]
        if job not in jobs:
            raise ValueError(f"the record has no job {job!r}; it has {', '.join(dict.fromkeys(jobs))}")
        self.case = case_choice(self.record, jobs.index(job), label="job")
        self.finish(self.case)

    def height(self) -> float:
        return 5.1

    def plot(self, figure: SubFigure, record: Record) -> None:
        case = record["cases"][self.case.value]
        schedules = hardware.mhc_schedules(_job(case))
        times = _times_in_units(record, case)
        peers = {result["name"] for result in case["results"] if result["peer"]}
        own_times = {name: units for name, units in times.items() if name not in peers}

        # The slowest peer can take ten times as long as any schedule, so the peers get a scale of their own.
        heights = (len(schedules) + len(own_times), 0.8 * len(times))
        close_up, everyone = figure.subplots(2, 1, height_ratios=heights, gridspec_kw={"hspace": 0.12})
        _draw_schedules(close_up, schedules)
        _draw_times(close_up, {f"measured: {name}": units for name, units in own_times.items()}, peers)
        left_title(close_up, f"{case['name']}: the model against ckbook")
        unit = f"{case['unit_bytes'] / 2**20:.3g} MiB, or {_unit_microseconds(record, case):.3g} µs at a copy's speed"
        _finish_axes(close_up, f"units: one is {unit}")

        _draw_times(everyone, times, peers)
        left_title(everyone, "ckbook against other libraries, all measured")
        _finish_axes(everyone, "units, on a scale of their own; shorter is better")

    def summary(self, record: Record) -> str:
        case = record["cases"][self.case.value]
        schedules = hardware.mhc_schedules(_job(case))
        traffic = "; ".join(f"{name} {_total_units(passes)}" for name, passes in schedules.items())
        times = "; ".join(f"{name} {units:.1f}" for name, units in _times_in_units(record, case).items())
        return f"{case['name']}, in units: {times}. Modelled: {traffic}."


def _job(case: Case) -> str:
    """A case has a name such as "post, 8192 x 4096"."""
    job, _, _ = case["name"].partition(",")
    return job


def _total_units(passes: list[MemoryPass]) -> int:
    return sum(one_pass.units for one_pass in passes)


def _unit_microseconds(record: Record, case: Case) -> float:
    return case["unit_bytes"] / record["limits"]["gb_per_s"] / 1e3


def _times_in_units(record: Record, case: Case) -> dict[str, float]:
    microseconds = _unit_microseconds(record, case)
    return {result["name"]: result["median_us"] / microseconds for result in case["results"]}


def _draw_schedules(axes: Axes, schedules: dict[str, list[MemoryPass]]) -> None:
    """A bar for each schedule, with a segment for each of its kernels."""
    for name, passes in schedules.items():
        row = f"model: {name}"
        left = 0
        for one_pass, label in zip(passes, kernel_labels(passes), strict=True):
            segment = axes.barh(row, one_pass.units, left=left, color=_MODEL_COLOUR, edgecolor="white", linewidth=2)
            axes.bar_label(segment, [label], label_type="center", size=8)
            left += one_pass.units
        axes.bar_label(segment, [str(left)], padding=3)


def _draw_times(axes: Axes, times: dict[str, float], peers: set[str]) -> None:
    """A bar for each kernel, with the slowest on top."""
    names = sorted(times, key=lambda name: times[name], reverse=True)
    colours = [GREY if name in peers else BLUE for name in names]
    bars = axes.barh(names, [times[name] for name in names], color=colours)
    axes.bar_label(bars, fmt="%.1f", padding=3)


def _finish_axes(axes: Axes, label: str) -> None:
    axes.set(xlim=(0, _ROOM_FOR_NUMBERS * axes.dataLim.xmax), xlabel=label)
    axes.yaxis.set_inverted(True)
