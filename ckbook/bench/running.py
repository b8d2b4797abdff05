"""Running a suite on this machine's GPU."""

from .records import Record, check_suite


def run(suite: str, *, progress: bool = True) -> Record:
    """Check every result of ``suite``, time it beside its peers, and return the record.

    Raises `RuntimeError` if there is no GPU, or if a result is wrong: a wrong kernel gets no time.
    """
    check_suite(suite)
    import torch

    if not torch.cuda.is_available():
        raise RuntimeError(
            "benchmarks need a CUDA or ROCm GPU, and torch sees none. The interpreter's time says nothing about a "
            "kernel, so it is not measured. `ckbook bench --show` prints the shipped H100 records"
        )
    from . import measuring, suites  # these load Triton

    return measuring.measure(suite, suites.cases(suite), progress)
