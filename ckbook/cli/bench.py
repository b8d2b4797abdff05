"""``ckbook bench``: check and time the kernels on this GPU, or print records."""

import argparse
import tempfile
from pathlib import Path

from ckbook import bench


def run(arguments: argparse.Namespace) -> None:
    if arguments.show:
        _show(arguments.suites, arguments.gpu or "H100")
    elif arguments.gpu:
        raise ValueError("--gpu chooses among the shipped records, so it needs --show")
    else:
        _measure(arguments.suites, arguments.out)


def _show(names: list[str], gpu: str) -> None:
    names = names or bench.records.suites_recorded_on(gpu)
    records = [bench.load(name) if name.endswith(".json") else bench.shipped(name, gpu) for name in names]
    print("\n\n".join(map(bench.table, records)))


def _measure(names: list[str], folder: Path) -> None:
    # Find a wrong name, a missing package or a folder that cannot be written before minutes are spent, not after.
    for name in names:
        if reason := bench.suites.missing_package(name):
            raise RuntimeError(reason)
    _check_writable(folder)
    for name in names or bench.SUITES:
        if reason := bench.suites.missing_package(name):
            print(f"Left out: {reason}\n")
            continue
        record = bench.run(name)
        print(bench.table(record), flush=True)
        print(f"\nWritten to {bench.save(record, folder)}\n")


def _check_writable(folder: Path) -> None:
    """If the folder does not exist yet, its nearest parent that does is tried. Nothing is left behind."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    tempfile.TemporaryFile(dir=nearest).close()
