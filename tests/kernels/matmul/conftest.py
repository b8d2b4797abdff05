import pytest

from ckbook.kernels.matmul import plan


@pytest.fixture
def cut_into_bands(monkeypatch):
    """A function that makes this test's GEMMs run as two bands, whatever the cost model says."""

    def cut(top_rows):
        monkeypatch.setattr(plan, "_rows_of_top_band", lambda problem, config, options, processor: top_rows)
        plan.plan_gemm.cache_clear()

    yield cut
    plan.plan_gemm.cache_clear()  # later tests must not find a plan with the forced cut
