"""The commands with their flags, and how each ends: with an exit status, and never with a traceback for bad input."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import ckbook

from .lessons import DEFAULT_FOLDER

# As a shell reports a program that a signal has stopped: 128, plus the signal's number.
_STATUS_AFTER_CTRL_C = 130
_STATUS_AFTER_CLOSED_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``ckbook`` command with these arguments (by default the program's), and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot spell must not stop a command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(argv)
    except BrokenPipeError:  # the reader has what it wanted, as in `ckbook progress | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for Python's own flush at exit
        return _STATUS_AFTER_CLOSED_PIPE
    except (ValueError, RuntimeError, OSError) as error:
        print(f"ckbook: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("ckbook: interrupted", file=sys.stderr)
        return _STATUS_AFTER_CTRL_C
    return 0


def _run(argv: Sequence[str] | None) -> None:
    try:
        arguments = _parser().parse_args(argv)
        # Only the chosen command's file is loaded, since some of them import libraries that take seconds.
        importlib.import_module(f"ckbook.cli.{arguments.command}").run(arguments)
    finally:
        print(end="", flush=True)  # a closed pipe shows here, where it can still be caught


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ckbook", description="Composable Kernel's tile programming, in Triton.")
    parser.add_argument("--version", action="version", version=f"ckbook {ckbook.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")
    _lab_flags(commands.add_parser("lab", help="copy the lessons to a folder of yours, and open them"))
    _export_flags(commands.add_parser("export", help="write the lessons and the manual as an offline site"))
    commands.add_parser("doctor", help="report what works here, and how to mend the rest")
    _bench_flags(commands.add_parser("bench", help="check and time the kernels on this GPU", add_help=False))
    _grade_flags(commands.add_parser("grade", help="run learners' notebooks and grade their exercises"))
    commands.add_parser("progress", help="list the exercises that you have passed")
    _explain_flags(commands.add_parser("explain", help="print the facts of an encoding, from C++, Triton's IR or CK"))
    return parser


def _lab_flags(parser: argparse.ArgumentParser) -> None:
    parser.description = "Add the lessons that the folder lacks, and open JupyterLab. Your files are never overwritten."
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=DEFAULT_FOLDER,
        help="default: %(default)s, or the current folder if that holds your lessons",
    )
    parser.add_argument("--reset", metavar="LESSON", help="put this lesson back as shipped, after a backup; such as 08")
    parser.add_argument("--no-open", action="store_true", help="only copy")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and open no browser")
    parser.add_argument("--port", type=int)


def _export_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path("ckbook-site"), help="default: %(default)s")


class _BenchHelp(argparse.Action):
    """``bench --help`` ends in a list of the suites. Only this action loads them, so that other commands need not."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from ckbook.bench import SUITES

        parser.epilog = "suites:\n" + "\n".join(f"  {name:<20}{about}" for name, about in SUITES.items())
        parser.print_help()
        parser.exit()


def _bench_flags(parser: argparse.ArgumentParser) -> None:
    parser.description = "Check each kernel's result, time it beside its peers, and write one record for each suite."
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument(
        "-h", "--help", action=_BenchHelp, nargs=0, default=argparse.SUPPRESS, help="show this help message and exit"
    )
    parser.add_argument("suites", nargs="*", metavar="suite", help="default: all of them")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("ckbook-records"),
        metavar="FOLDER",
        help="where records go; none is ever overwritten (default: %(default)s)",
    )
    parser.add_argument(
        "--show", action="store_true", help="measure nothing; print shipped records, or the record files named"
    )
    parser.add_argument("--gpu", type=str.upper, help="with --show: whose shipped records, H100 (the default) or H200")


def _grade_flags(parser: argparse.ArgumentParser) -> None:
    parser.description = "Grade notebooks. This RUNS THEIR CODE with your rights; use a container if in doubt."
    parser.add_argument("notebooks", nargs="+", type=Path, metavar="notebook")
    parser.add_argument("--lesson", help="such as 01_programs (default: told from the notebook)")
    parser.add_argument("--cell-seconds", type=int, default=120, help="the limit for one cell (default: %(default)s)")


def _explain_flags(parser: argparse.ArgumentParser) -> None:
    parser.description = "Read a tile_distribution_encoding, or a layout in Triton's IR. Several are listed."
    parser.add_argument("file", nargs="?", default="-", help="default: standard input. With --ck: the set-up, if any")
    parser.add_argument("-D", "--constant", action="append", default=[], metavar="NAME=VALUE", help="may be repeated")
    parser.add_argument("--which", type=int, metavar="N", help="one of several, counted from 0")
    parser.add_argument("--shape", metavar="128x64", help="for a Triton layout that the text gives no shape")
    parser.add_argument("--element", metavar="5,17", help="say who holds it")
    parser.add_argument("--slice", metavar="0:64,0:16", help="say whether it is free, and if not, why")
    parser.add_argument("--threads", type=int, metavar="N", help="check it for a block of so many")
    parser.add_argument("--wave-size", type=int, choices=(32, 64), help="default: 32 if it has 32 lanes, else 64")
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="write the thread map as .png or .svg")

    real = parser.add_argument_group("asking a checkout of Composable Kernel, through clang")
    real.add_argument("--ck", nargs="?", const="", metavar="CHECKOUT", help="default: the one in CKBOOK_CK, or ROCm's")
    real.add_argument("-e", "--expression", action="append", default=[], metavar="C++", help="may be repeated")
    real.add_argument("--pipeline", metavar="NAME", help="a ready set-up: gemm, attention or epilogue")
    real.add_argument("--set", action="append", default=[], metavar="tile=256x128x32", help="change that pipeline")
    real.add_argument("--arch", metavar="GPU", help="default: gfx942")
    real.add_argument("-I", "--include", action="append", default=[], metavar="FOLDER", help="for your own headers")
    real.add_argument("--log", action="store_true", help="after an error, print all that the compiler said")

    # argparse takes any unique start of a flag. The flags above share these starts, which scripts may already use.
    parser.add_argument("--c", dest="constant", action="append", help=argparse.SUPPRESS)
    parser.add_argument("--e", dest="element", help=argparse.SUPPRESS)
    parser.add_argument("--p", "--pi", dest="picture", type=Path, help=argparse.SUPPRESS)
