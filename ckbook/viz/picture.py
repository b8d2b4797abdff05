"""A view whose live form is its still picture, drawn again whenever a control changes."""

from typing import Any

import ipywidgets
from matplotlib.ticker import FuncFormatter, NullFormatter

from .view import View


class PictureView(View):
    """A subclass writes `draw` and `facts`, and ends its constructor with `finish`."""

    def __init__(self) -> None:
        super().__init__()
        self._image = ipywidgets.HTML()

    def finish(self, *controls: ipywidgets.Widget) -> None:
        self.assemble(list(controls), self._image)

    def refresh(self) -> None:
        self._image.value = self.as_html()
        self.message.say(self.facts())


def plain_log_axis(axis: Any) -> None:
    """The book's style has no mathematical text, so 10 to the 3 is written 1,000."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_formatter(NullFormatter())
