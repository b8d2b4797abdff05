"""A bar for each kernel in each case of a record."""

from matplotlib.figure import SubFigure

from ..controls import choice
from .record_view import (
    METRICS,
    WHISKERS,
    Measure,
    Record,
    Records,
    RecordView,
    colours_of,
    draw_bars,
    in_metric,
    mean_speeds,
    metric_name,
    timings_by_kernel,
)

_BAR_INCHES = 0.15


class Comparison(RecordView):
    """Plots a benchmark record as a group of bars for each case, with a bar for each kernel."""

    def __init__(self, record: Records, *, metric: str | None = None, measure: Measure = None) -> None:
        super().__init__(record, measure)
        metrics = list(METRICS)
        if not self.record["cases"][0]["flops"]:
            metrics.remove("TFLOP/s")
        if self.record.get("method", "").startswith("wall"):  # a whole model moves far more than its case's bytes
            metrics.remove("GB/s")
        self.metric = choice("show", metrics, metric or metrics[0])
        self.finish(self.metric)

    def height(self) -> float:
        bars_and_gaps = sum(len(case["results"]) + 1 for case in self.record["cases"])
        return 1.3 + _BAR_INCHES * bars_and_gaps

    def plot(self, figure: SubFigure, record: Record) -> None:
        axes = figure.add_subplot()
        kernels = timings_by_kernel(record)
        colours = colours_of(record)
        bar_pitch = 1 / (len(kernels) + 1)  # a case has one unit of the axis, for its bars and a gap
        middle = (len(kernels) - 1) / 2
        for number, (name, timings) in enumerate(kernels.items()):
            places = [timing.case_number + (number - middle) * bar_pitch for timing in timings]
            spreads = [in_metric(self.metric.value, timing.case, timing.result) for timing in timings]
            draw_bars(axes, places, spreads, height=0.92 * bar_pitch, color=colours[name], label=name)

        cases = record["cases"]
        axes.set_yticks(range(len(cases)), [case["name"] for case in cases])
        axes.set_xlabel(f"{metric_name(self.metric.value, cases[0])}; {WHISKERS}")
        if record["suite"].startswith("gemm") and "permute" not in record["suite"]:
            axes.set_ylabel("M x N x K")
        axes.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),  # just above the plot
            ncols=len(kernels) if len(kernels) <= 4 else 3,
            frameon=False,
            handlelength=1,
            columnspacing=1.2,
        )

    def summary(self, record: Record) -> str:
        return mean_speeds(record)
