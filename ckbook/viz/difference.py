"""An answer beside the right one, with the places where they differ."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from .cells import Cells, Word, draw_panels, sheet_shape
from .palette import BLUE, GREY, RED
from .view import render


def difference_picture(name: str, shape: tuple[int, ...], wrong: Sequence[bool], **labels: Sequence[str]) -> bytes:
    """A PNG with one panel for each keyword, whose value labels the elements in row-major order."""
    sheet = sheet_shape(shape)
    padding = math.prod(sheet) - len(wrong)
    states = np.pad(np.array(wrong, dtype=int), (0, padding), constant_values=2).reshape(sheet)
    order = np.arange(math.prod(sheet)).reshape(sheet)
    panels = [
        Cells(
            states, [GREY, BLUE if i else RED, "#ffffff"], f"{name}: {title}",
            numbers={"order": order, "state": states}, regions="state", lit=states == 1,
            label=[Word("order", [*texts, *[""] * padding])],
            legend=[(BLUE, "should be")] if i else [(RED, "wrong")],
        )
        for i, (title, texts) in enumerate(labels.items())
    ]  # fmt: skip

    def draw(figure: Figure) -> None:
        draw_panels(figure, panels)

    return render(draw, "png")
