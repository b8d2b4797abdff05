"""Grading a learner's notebook, by running it."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from . import history
from .catalogue import everything, names
from .summary import Progress

MAX_BYTES = 64 << 20
_LAST_CHECK = '__import__("ckbook.exercises").exercises.get("{0}").check(globals().get("{0}"));'


def grade(path: str | os.PathLike[str], lesson: str | None = None, cell_seconds: int = 120) -> Progress:
    """**Runs the notebook's code**, with your rights, in a fresh kernel. Stored outputs count for nothing.

    The exercises are those of ``lesson``; by default, of every lesson that the notebook's name or code points to. A
    cell that raises, takes over ``cell_seconds`` or kills the kernel does not stop the rest. Neither the file nor
    your own progress changes.
    """
    path = Path(path)
    if not cell_seconds >= 1:
        raise ValueError(f"a cell must be allowed at least 1 second, not {cell_seconds}")
    cells = _code_cells(path)
    words = set(re.findall(r"\w+", "\n".join(cells)))
    lessons = {e.lesson for name, e in everything().items() if name in words or e.lesson in path.name}
    wanted = names(lesson) if lesson else [name for name, e in everything().items() if e.lesson in lessons]
    if not wanted:
        raise ValueError(f"{path} names no exercise; say which lesson it is")
    # An answer counts even if the line that checks it was deleted.
    cells += [_LAST_CHECK.format(name) for name in wanted]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "progress.jsonl")
        while (fatal := _run(cells, path.parent, log, cell_seconds)) is not None:
            del cells[fatal]
        results = history.read(log)
    return Progress({name: results.get(name, "not_attempted") for name in wanted})


def _code_cells(path: Path) -> list[str]:
    import nbformat

    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        return [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    except Exception as error:
        raise ValueError(f"{path} is not a Jupyter notebook: {error}") from None


def _run(cells: list[str], folder: Path, log: Path, cell_seconds: int) -> int | None:
    """Run the cells. Returns the number of one that killed or hung the kernel, if any did."""
    import nbformat
    from nbclient import NotebookClient
    from nbclient.exceptions import CellTimeoutError, DeadKernelError

    started: list[int] = []

    def on_start(cell_index: int, **_: Any) -> None:
        started.append(cell_index)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client = NotebookClient(
        notebook, kernel_name="python3", allow_errors=True, timeout=cell_seconds, shutdown_kernel="immediate",
        on_cell_start=on_start, extra_arguments=["--log-level=ERROR"],
    )  # fmt: skip
    try:
        client.execute(cwd=folder, env=os.environ | {history.PLACE_VARIABLE: str(log)})
    except (CellTimeoutError, DeadKernelError):
        return started[-1]
    return None
