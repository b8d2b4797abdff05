"""Source code from the library, for lessons to show without copying it."""

import inspect
import re
import textwrap
from typing import Any

# Annotations that only the type checker reads. `tl.constexpr` means something, and stays.
_NOISE = re.compile(r"(?::| ->) tl\.(?:tensor_descriptor|tensor|tuple)\b| -> None|  # fmt: skip")


class Listing:
    def __init__(self, code: str) -> None:
        self.code = code

    def __repr__(self) -> str:
        return self.code

    def _repr_markdown_(self) -> str:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", self.code)))
        return f"{fence}python\n{self.code}\n{fence}"


def source(function: Any) -> Listing:
    """The code of a function or a Triton kernel, highlighted."""
    return Listing(_NOISE.sub("", textwrap.dedent(inspect.getsource(getattr(function, "fn", function)))).rstrip())
