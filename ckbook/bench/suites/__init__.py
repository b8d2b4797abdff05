"""The registry of benchmark suites.

To add a suite, write a function that returns its cases in one of the modules here, and give it an entry below. Those
modules load torch and Triton, so an entry only names its function, which is imported when the suite is run.
"""

import importlib.util
import pkgutil
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..case import Case


class Suite(NamedTuple):
    name: str
    cases: str
    """The function that returns the cases, as ``module:function`` within this package."""
    description: str
    needs: str | None = None
    """An optional package without which the suite cannot run. An extra of ckbook has the same name."""


_REGISTRY = (
    Suite("gemm", "gemm:large", "six large bf16 GEMMs, plain and with SiLU"),
    Suite("gemm_shapes", "gemm:awkward_shapes", "few rows, and rows that fit no tile"),
    Suite("gemm_random", "gemm:random_layers", "120 transformer layers with random numbers of rows"),
    Suite("gemm_types", "gemm:types", "fp16, int8, tf32, fp32, and transposed or misaligned operands"),
    Suite("gemm_sweep", "gemm:sweep", "square GEMMs from 128 to 8192"),
    Suite("gemm_ladder", "gemm_ladder:ladder", "from the naive kernel to the tuned one, one change at a time"),
    Suite("gemm_tiles", "gemm:tile_sizes", "the same tile sizes on a small and a large GEMM"),
    Suite("gemm_maps", "gemm:tile_maps", "the four block-to-tile maps"),
    Suite("gemm_training", "gemm:training", "a linear layer with SiLU or GELU, forward and backward, beside PyTorch"),
    Suite("gemm_host", "host:gemms", "the host's time for one GEMM"),
    Suite("host", "host:every_family", "the host's time for a call of each family, and for an mHC layer's two passes"),
    Suite("chained_gemm", "chained_gemm:widths", "two GEMMs in one kernel, beside two separate ones"),
    Suite("gemm_permute", "permute:gemm_heads", "GEMMs stored in two head layouts, beside one with no permute"),
    Suite(
        "gemm_permute_views", "permute:gemm_views", "the same for QKV, other head sizes and lengths that fit no tile"
    ),
    Suite("permute", "permute:four_orders", "four permutations of a tensor of rank 5, beside a copy"),
    Suite("permute_all", "permute:all_orders", "all 120 permutations of that tensor"),
    Suite("permute_shapes", "permute:other_tensors", "transposes, image layouts, odd sizes and other types"),
    Suite("reduce", "reduce:nine_shapes", "sum, max, norm2 and max with its index on nine shapes, beside a plain read"),
    Suite("reduce_shapes", "reduce:other_shapes", "sum, and max with its index, on odd lengths and other shapes"),
    Suite("reduce_methods", "reduce:methods", "the four methods, from many short rows to a few long ones"),
    Suite("reduce_backward", "reduce:backward", "sum, norm2 and max, forward and backward together, beside a copy"),
    Suite(
        "mhc", "mhc:standard", "pre, post, post_pre and a whole layer with its backward, beside every installed peer"
    ),
    Suite("mhc_wide", "mhc:wide", "the same with 7,168 columns in place of 4,096"),
    Suite("mhc_shapes", "mhc:other_shapes", "the same on other numbers of tokens and widths, beside a copy"),
    Suite("mhc_decode", "mhc:decode", "pre on a few tokens, in a CUDA graph"),
    Suite("mhc_deepseek", "mhc:against_deepseek", "pre on 1 to 32,768 tokens, beside DeepGEMM with TileKernels 2"),
    Suite("mhc_model", "mhc_model:jobs", "transformers' DeepSeek-V4, stock beside patched", needs="transformers"),
    Suite("attention", "attention:forward", "flash attention forward, beside PyTorch's flash backend and cuDNN"),
    Suite("softmax", "softmax:stages", "the stages of the softmax lesson, on short and long rows, and by num_warps"),
    Suite("mhc_stages", "mhc_stages:stages", "the five kernels of the lesson on mHC's gradients, beside PyTorch"),
    Suite("attention_stages", "attention:stages", "the five stages of the attention lesson, beside PyTorch"),
    Suite("profiling", "profiling:cures", "the slow kernels of the profiling lesson, before and after their cures"),
    Suite(
        "tenfold", "tenfold:pairs", "the time and memory of each kind of kernel, on a job and on one ten times as large"
    ),
)

SUITES = {suite.name: suite.description for suite in _REGISTRY}
"""The name and the description of each suite."""


def check_suite(name: str) -> None:
    if not isinstance(name, str) or name not in SUITES:
        raise ValueError(f"unknown suite {name!r}; the known ones are {', '.join(SUITES)}")


def missing_package(name: str) -> str | None:
    """What a suite lacks and how to get it, or None."""
    package = _find(name).needs
    if package and not importlib.util.find_spec(package):
        return f"the suite {name} needs {package}, which is not installed. Run: pip install 'ckbook[{package}]'"
    return None


def cases(name: str) -> "list[Case]":
    """The cases of a suite. This loads torch and Triton, but allocates nothing."""
    return pkgutil.resolve_name(f"{__name__}.{_find(name).cases}")()


def _find(name: str) -> Suite:
    check_suite(name)
    return next(suite for suite in _REGISTRY if suite.name == name)
