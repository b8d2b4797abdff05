"""The plans that are kept. On Hopper, one may cut C into two bands of rows, each with the tiles that suit it.

1,537 rows, say, fill no whole number of rounds with any tile. 1,024 rows and then 513 do.
"""

import functools
from typing import Any

import torch

from ckbook.runtime.devices import Processor

from ..views import View
from . import hopper
from .plan import Launcher, Plan
from .problem import Matrix


@functools.lru_cache(maxsize=4096)
def plan_for(
    a: View, b: View, bias: View | None, out: View | None, out_dtype: torch.dtype | None,
    epilogue: Any, tile_map: str, config: tuple[int, ...] | None, tf32: bool, processor: Processor,
) -> Plan:  # fmt: skip
    plan = Plan(a, b, bias, out, out_dtype, epilogue, tile_map, config, tf32, processor)
    first = _first_band(plan, processor) if config is None and tile_map == "auto" else None
    if first is None:
        return plan
    problem = plan.problem

    def band(rows: int) -> Plan:
        views = _rows(problem.a, rows, a.dtype, a.device), _rows(problem.c, rows, plan.dtype, a.device)
        return Plan(views[0], b, bias, views[1], None, epilogue, tile_map, None, tf32, processor)

    top, bottom = band(first), band(problem.m - first)
    plan.config, plan.launch = top.config, _one_after_the_other(top, bottom)
    return plan


def _first_band(plan: Plan, processor: Processor) -> int | None:
    problem = plan.problem
    if plan.config.kernel != "descriptor" or plan.config.split_k > 1 or len(problem.c.row_sizes) > 1:
        return None
    return hopper.first_band(problem, processor.compute_units)


def _rows(matrix: Matrix, rows: int, dtype: torch.dtype, device: torch.device) -> View:
    """A band keeps the matrix's alignment, since it starts at a multiple of 128 rows."""
    return View((rows, matrix.columns), (matrix.row_strides[0], matrix.column_stride), dtype, matrix.aligned, device)


def _one_after_the_other(top: Plan, bottom: Plan) -> Launcher:
    def below(tensor: torch.Tensor, matrix: Matrix) -> torch.Tensor:
        """A launch takes only the address of its tensors; the plan holds the rest."""
        return tensor.as_strided((1,), (1,), tensor.storage_offset() + top.problem.m * matrix.row_strides[0])

    def launch(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, bias: torch.Tensor | None) -> None:
        top.launch(a, b, c, bias)
        bottom.launch(below(a, top.problem.a), b, below(c, top.problem.c), bias)

    return launch
