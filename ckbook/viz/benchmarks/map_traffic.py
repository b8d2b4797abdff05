"""The modelled traffic of each block-to-tile map, beside its measured time."""

from matplotlib.figure import SubFigure

from ckbook import hardware, layout
from ckbook.base.integers import cdiv

from ..controls import gpu_choice
from ..palette import BLUE, ORANGE
from ..picture import left_title
from .record_view import Case, Measure, Record, Records, RecordView, Result, Spread, case_choice, draw_bars, in_metric


class MapTraffic(RecordView):
    """Plots a record of the suite "gemm_maps": each map's modelled traffic on ``arch``, beside its measured time."""

    def __init__(self, record: Records, *, arch: str = "sm90", case: int = 0, measure: Measure = None) -> None:
        super().__init__(record, measure)
        if self.record["suite"] != "gemm_maps":
            raise ValueError(f"MapTraffic draws the suite 'gemm_maps', not {self.record['suite']!r}")
        self.case = case_choice(self.record, case)
        self.arch = gpu_choice(arch, label="model")
        self.finish(self.case, self.arch)

    def height(self) -> float:
        return 2.4

    def plot(self, figure: SubFigure, record: Record) -> None:
        case = record["cases"][self.case.value]
        results = _results_of_maps(case)
        names = [result["name"] for result in results]
        traffic = [self._fetched_mib(case, result) for result in results]
        modelled, measured = figure.subplots(1, 2, sharey=True)

        without_spread = [Spread(mib, mib, mib) for mib in traffic]
        draw_bars(modelled, names, without_spread, color=ORANGE, hatch="//", edgecolor="white")
        left_title(modelled, f"Modelled for {hardware.architecture(self.arch.value).gpu}")
        modelled.set_xlabel("MiB of A and B fetched from beyond L2")

        draw_bars(measured, names, [in_metric("µs", case, result) for result in results], color=BLUE)
        left_title(measured, f"Measured: {case['name']}")
        measured.set_xlabel("time (µs)")

    def summary(self, record: Record) -> str:
        case = record["cases"][self.case.value]
        maps = [
            f"{result['name']} {self._fetched_mib(case, result):,.0f} MiB, {result['median_us']:,.0f} µs"
            for result in _results_of_maps(case)
        ]
        return f"{case['name']}, with traffic modelled for {self.arch.value}: {'; '.join(maps)}."

    def _fetched_mib(self, case: Case, result: Result) -> float:
        """Modelled, for the map and the tiles with which the result was measured."""
        m, n, k = case["shape"]
        block_m = result["config"]["block_m"]
        block_n = result["config"]["block_n"]
        group_m = result["config"]["group_m"]
        order = layout.tile_order(result["name"], cdiv(m, block_m), cdiv(n, block_n), group_m=group_m)
        reuse = hardware.cache_reuse(order, self.arch.value, block_m=block_m, block_n=block_n, k=k)
        return reuse.fetched_bytes / 2**20


def _results_of_maps(case: Case) -> list[Result]:
    """Each result that is not a peer's is named for its map."""
    return [result for result in case["results"] if not result["peer"]]
