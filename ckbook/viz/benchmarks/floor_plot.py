"""The time that a case's arithmetic needs and the time that its bytes need, beside the time that it took."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import SubFigure

from ckbook.base.integers import in_range

from ..palette import BLUE, GREEN, ORANGE
from ..picture import left_title
from .record_view import Case, Measure, Record, Records, RecordView, ours_of, roofline_of


class Times(NamedTuple):
    """In microseconds."""

    arithmetic: float
    memory: float
    measured: float

    @property
    def floor(self) -> float:
        """The least time: at best, the arithmetic and the traffic overlap perfectly."""
        return max(self.arithmetic, self.memory)


def times_of(record: Record, case: Case) -> Times:
    """The two modelled times of a case, and ckbook's measured one."""
    roof = roofline_of(record)
    return Times(case["flops"] / (1e6 * roof.tflops), case["bytes"] / (1e3 * roof.gb_per_s), ours_of(case)["median_us"])


class FloorPlot(RecordView):
    """Plots the two modelled times and the measured time of some ``cases`` of a record, which are given by number."""

    def __init__(self, record: Records, *, cases: Sequence[int] = (0,), measure: Measure = None) -> None:
        super().__init__(record, measure)
        if not cases:
            raise ValueError("cases must hold the number of at least one case")
        self._numbers = [in_range(number, "a case", 0, len(self.record["cases"]) - 1) for number in cases]
        self.finish()

    def height(self) -> float:
        return 0.8 + 1.25 * len(self._numbers)

    def plot(self, figure: SubFigure, record: Record) -> None:
        panels = figure.subplots(len(self._numbers), sharex=True, squeeze=False)[:, 0]
        for axes, number in zip(panels, self._numbers, strict=True):
            case = record["cases"][number]
            times = times_of(record, case)
            names = ["arithmetic alone (modelled)", "memory alone (modelled)", f"{ours_of(case)['name']} (measured)"]
            bars = axes.barh(names, times, color=[ORANGE, GREEN, BLUE])
            labels = [f"{time:,.1f}" for time in times]
            labels[times.index(times.floor)] += ", the floor"
            axes.bar_label(bars, labels, padding=4)
            axes.axvline(times.floor, color="black", linestyle="--", linewidth=0.9)
            axes.margins(x=0.1)
            axes.yaxis.set_inverted(True)
            left_title(axes, case["name"])
        panels[-1].set_xlabel("time (µs); no kernel can end before the dashed line")

    def summary(self, record: Record) -> str:
        sentences = []
        for number in self._numbers:
            case = record["cases"][number]
            times = times_of(record, case)
            sentences.append(
                f"{case['name']}: the floor is {times.floor:,.1f} µs, and {ours_of(case)['name']} takes "
                f"{times.measured:,.1f} µs."
            )
        return " ".join(sentences)
