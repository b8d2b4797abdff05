"""The base of the plots of benchmark records, and how they read a record.

A record has ``cases``, one for each size. A case has ``results``, one for each kernel. A peer is a kernel that is not
ckbook's, such as cuBLAS.
"""

import itertools
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import ipywidgets
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase, SubFigure

from ckbook import hardware

from ..controls import button, choice
from ..palette import DARK_GREY, DISTINCT, rounds_of
from ..picture import PLOT_WIDTH, PictureView

Record = Mapping[str, Any]
Records = Record | Sequence[Record]
"""One record, or records of one suite from several GPUs, such as `bench.all_shipped` returns."""
Case = Mapping[str, Any]
Result = Mapping[str, Any]
Measure = Callable[[str], Record] | None
"""What runs a suite on the reader's GPU, such as `bench.run`."""

METRICS = ("TFLOP/s", "GB/s", "× peer", "µs")
WHISKERS = "whiskers span the 20th to the 80th percentile"
MARKERS = "so^vD"
"""A shape of marker for each kernel, so that colour is not all that tells them apart."""


class RecordView(PictureView):
    """A plot of benchmark records, which always says where the numbers were measured.

    A subclass writes `plot` and `summary`. Given several records, the reader chooses one by its GPU. With ``measure``,
    a button adds the reader's own GPU below it.
    """

    def __init__(self, record: Records, measure: Measure = None) -> None:
        super().__init__()
        self._choices = _as_choices(record)
        self._added: list[Record] = []
        self._measure = measure
        self.gpu = choice("measured on", [(each["device"], i) for i, each in enumerate(self._choices)], 0)

    @property
    def record(self) -> Record:
        """The record that the reader has chosen."""
        return self._choices[self.gpu.value]

    @property
    def records(self) -> list[Record]:
        """The records on show: the chosen one, and then those that were added."""
        return [self.record, *self._added]

    def plot(self, figure: SubFigure, record: Record) -> None:
        """Draw one record on a part of the figure."""
        raise NotImplementedError

    def summary(self, record: Record) -> str:
        """What the plot of one record shows, in words."""
        raise NotImplementedError

    def height(self) -> float:
        """In inches, for one record."""
        return 3.8

    def finish(self, *controls: ipywidgets.Widget) -> None:
        if len(self._choices) > 1:
            controls = (self.gpu, *controls)
        if self._measure:
            controls = (*controls, button("Measure my GPU", self.measure))
        super().finish(*controls)

    def add(self, record: Record) -> None:
        """Draw another record of the same suite."""
        _check_is_record(record)
        if record["suite"] != self.record["suite"]:
            raise ValueError(f"this plot shows {self.record['suite']!r}, but the record is of {record['suite']!r}")
        self._added.append(record)
        self.refresh()

    def measure(self) -> None:
        """Run the suite on this machine's GPU, and add its record."""
        if self._measure is None:
            raise ValueError("this plot cannot measure; make it with measure=bench.run")
        self.message.say("Measuring. The first run compiles each kernel, which can take a minute or two.")
        try:
            self.add(self._measure(self.record["suite"]))
        except (RuntimeError, ValueError, ImportError) as error:
            self.message.say(f"Nothing was measured: {error}", problem=True)

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(PLOT_WIDTH, self.height() * len(self.records))
        parts = figure.subfigures(len(self.records), squeeze=False)[:, 0]
        for part, record in zip(parts, self.records, strict=True):
            write_provenance(part, provenance(record))
            self.plot(part, record)

    def facts(self) -> str:
        return "\n".join(f"{provenance(record)}. {self.summary(record)}" for record in self.records)

    def _caption(self) -> str:
        return ""  # the plot has its numbers written in it


def _as_choices(records: Records) -> list[Record]:
    """The controls of a plot number the cases, so all its records must have the same ones."""
    choices: list[Any] = list(records) if isinstance(records, list | tuple) and records else [records]
    for record in choices:
        _check_is_record(record)
    contents = {(record["suite"], *(case["name"] for case in record["cases"])) for record in choices}
    if len(contents) > 1:
        raise ValueError("the records of one plot must be of one suite, and have the same cases")
    return choices


def _check_is_record(record: object) -> None:
    if not isinstance(record, Mapping) or not {"suite", "device", "date", "limits", "cases"} <= record.keys():
        raise TypeError("a plot takes a benchmark record, such as bench.shipped('gemm') returns")


def provenance(record: Record) -> str:
    """Where and when a record was measured."""
    shipped = " (shipped record, not this machine)" if record.get("shipped") else ""
    return f"Measured on {record['device']}, {record['date']}{shipped}"


def write_provenance(figure: FigureBase, text: str) -> None:
    """Write where a plot's numbers come from into its top left corner."""
    figure.suptitle(text, x=0.01, ha="left", size=9, color=DARK_GREY)


def case_choice(record: Record, number: int, label: str = "M x N x K") -> ipywidgets.Dropdown:
    """A drop-down list of the record's cases. Its value is a case's number."""
    return choice(label, [(case["name"], i) for i, case in enumerate(record["cases"])], number)


class Spread(NamedTuple):
    """The 20th, 50th and 80th percentile of a measurement."""

    low: float
    median: float
    high: float


class Timing(NamedTuple):
    """One kernel's result in one case."""

    case_number: int
    case: Case
    result: Result


def timings_by_kernel(record: Record) -> dict[str, list[Timing]]:
    """A kernel need not be in every case."""
    timings: dict[str, list[Timing]] = {}
    for number, case in enumerate(record["cases"]):
        for result in case["results"]:
            timings.setdefault(result["name"], []).append(Timing(number, case, result))
    return timings


def peer_of(case: Case) -> Result:
    """The result that the others are compared with: the first peer's, or else the first of all."""
    return next((result for result in case["results"] if result["peer"]), case["results"][0])


def ours_of(case: Case) -> Result:
    """The first result that is not a peer's, or else the first of all."""
    return next((result for result in case["results"] if not result["peer"]), case["results"][0])


def roofline_of(record: Record) -> hardware.Roofline:
    """The limits of the GPU on which a record was measured."""
    return hardware.Roofline(record["limits"]["tflops"], record["limits"]["gb_per_s"])


def in_metric(metric: str, case: Case, result: Result) -> Spread:
    """A result in one of `METRICS`."""
    times = [result["p20_us"], result["median_us"], result["p80_us"]]
    if metric == "µs":
        return Spread(*sorted(times))
    # Every other metric is a speed: what it would be if the case took one microsecond, divided by the time.
    speed_in_one_microsecond = {
        "TFLOP/s": case["flops"] / 1e6,
        "GB/s": case["bytes"] / 1e3,
        "× peer": peer_of(case)["median_us"],
    }[metric]
    return Spread(*sorted(speed_in_one_microsecond / time for time in times))


def metric_name(metric: str, case: Case) -> str:
    """For the label of an axis."""
    names = {"× peer": f"speed, with {peer_of(case)['name']} as 1", "µs": "time (µs)"}
    return names.get(metric, metric)


def mean_speeds(record: Record) -> str:
    """A sentence with each kernel's speed against the peer's, over all cases."""
    peer = peer_of(record["cases"][0])["name"]
    means = []
    for name, timings in timings_by_kernel(record).items():
        if name != peer:
            speeds = [in_metric("× peer", timing.case, timing.result).median for timing in timings]
            means.append(f"{name} {statistics.geometric_mean(speeds):.2f}")
    return f"Geometric mean of the speed against {peer}: {'; '.join(means)}."


def colours_of(record: Record) -> dict[str, str]:
    """A colour for each kernel of the record.

    The first peer, which is the yardstick, is always grey, and ckbook's first kernel is always blue.
    """
    blue, orange, green, pink, sky_blue, red, yellow, grey = DISTINCT
    for_ckbook = itertools.cycle(rounds_of((blue, orange, green, sky_blue)))
    for_peers = itertools.cycle(rounds_of((grey, yellow, pink, red)))
    is_peer = {result["name"]: result["peer"] for case in record["cases"] for result in case["results"]}
    return {name: next(for_peers if is_peer[name] else for_ckbook) for name in is_peer}


def draw_bars(axes: Axes, places: Sequence[float] | Sequence[str], spreads: Sequence[Spread], **style: Any) -> None:
    """Horizontal bars from the top down, with whiskers, and their values at the end. ``style`` is for matplotlib."""
    low, median, high = np.transpose(spreads)
    bars = axes.barh(places, median, xerr=[median - low, high - median], error_kw={"linewidth": 0.8}, **style)
    labels = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in median]
    axes.bar_label(bars, labels, padding=3, size=8)
    axes.margins(x=0.14, y=0.02)  # room for the longest bar's label
    axes.yaxis.set_inverted(True)
