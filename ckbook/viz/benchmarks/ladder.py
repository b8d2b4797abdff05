"""The kernels of one case, from the simplest to the best."""

from matplotlib.figure import SubFigure

from ..controls import choice
from ..palette import BLUE, GREY
from ..picture import left_title
from .record_view import (
    METRICS,
    WHISKERS,
    Measure,
    Record,
    Records,
    RecordView,
    case_choice,
    draw_bars,
    in_metric,
    metric_name,
)

_BAR_INCHES = 0.3


class Ladder(RecordView):
    """Plots the kernels of one case of a benchmark record as named bars, with the peers last.

    ``case`` is the number of the case that is shown first.
    """

    def __init__(self, record: Records, *, metric: str = "TFLOP/s", measure: Measure = None, case: int = 0) -> None:
        super().__init__(record, measure)
        self.metric = choice("show", METRICS, metric)
        self.case = case_choice(self.record, case, "M x N x K" if self.record["suite"].startswith("gemm") else "case")
        if len(self.record["cases"]) > 1:
            self.finish(self.metric, self.case)
        else:
            self.finish(self.metric)

    def height(self) -> float:
        case = self.record["cases"][self.case.value]
        return 1.1 + _BAR_INCHES * len(case["results"])

    def plot(self, figure: SubFigure, record: Record) -> None:
        axes = figure.add_subplot()
        case = record["cases"][self.case.value]
        results = sorted(case["results"], key=lambda result: result["peer"])
        names = [result["name"] for result in results]
        spreads = [in_metric(self.metric.value, case, result) for result in results]
        draw_bars(axes, names, spreads, color=[GREY if result["peer"] else BLUE for result in results])
        left_title(axes, f"{case['name']}, {case['dtype']}")
        axes.set_xlabel(f"{metric_name(self.metric.value, case)}; {WHISKERS}")

    def summary(self, record: Record) -> str:
        case = record["cases"][self.case.value]
        unit = "µs" if self.metric.value == "µs" else "TFLOP/s"
        rates = [f"{result['name']}: {in_metric(unit, case, result).median:.0f}" for result in case["results"]]
        return f"{unit} at {case['name']}: {'; '.join(rates)}."
