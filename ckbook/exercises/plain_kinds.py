"""Exercises that need no Triton: predict a number, write an index function, an encoding or a descriptor."""

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ckbook.layout import Encoding
from ckbook.layout.descriptors import Descriptor
from ckbook.layout.integers import unflatten

from .exercise import Exercise
from .isolation import describe
from .report import Difference, Report


@dataclass(kw_only=True, eq=False, repr=False)
class NumberExercise(Exercise):
    tolerance: float = 0.0
    """Relative."""

    def judge(self, answer: Any) -> Report:
        try:
            value = float(answer.replace(",", "") if isinstance(answer, str) else answer)
        except (TypeError, ValueError, OverflowError):
            return Report("wrong_kind", f"The answer is one number, not {reprlib.repr(answer)}.")
        if self._close(value, self.build(self.answer)):
            return Report("passed")
        cause = next((m.cause for m in self.mistakes if self._close(value, self.mistaken(m))), "")
        return Report("wrong_values", f"It is not {value:,g}.", cause=cause)

    def _close(self, value: float, target: float) -> bool:
        return math.isclose(value, target, rel_tol=max(self.tolerance, 1e-9))


class Calls(NamedTuple):
    """One case of an index function: a call for each cell of a picture."""

    description: str
    shape: tuple[int, ...]
    arguments: Callable[..., tuple[int, ...]]
    """From a cell's index to the arguments of its call."""


@dataclass(kw_only=True, eq=False, repr=False)
class FunctionExercise(Exercise):
    cases: Sequence[Calls]

    def judge(self, answer: Any) -> Report:
        if not callable(answer):
            return Report(
                "wrong_kind", f"The answer is a function, not {reprlib.repr(answer)}. Pass it without calling it."
            )
        solution = self.build(self.answer)
        for case in self.cases:
            calls = [case.arguments(*index) for index in np.ndindex(case.shape)]
            yours = []
            for arguments in calls:
                try:
                    yours.append(_spelled(answer(*arguments)))
                except Exception as error:
                    message = f"{self._call(arguments)} raises {describe(error)}"
                    return Report("error", message, case.description, symptom=(arguments, type(error)))
            right = [_spelled(solution(*arguments)) for arguments in calls]
            wrong = [mine != theirs for mine, theirs in zip(yours, right, strict=True)]
            if any(wrong):
                i = wrong.index(True)
                message = f"{self._call(calls[i])} gives {yours[i]}, and should give {right[i]}."
                short = [[text.strip("()").replace(" ", "") for text in texts] for texts in (yours, right)]
                difference = Difference(self.name, case.shape, wrong, *short)
                return Report(
                    "wrong_values", message, case.description, difference=difference, symptom=(case.description, yours)
                )
        return Report("passed")

    def _call(self, arguments: tuple[int, ...]) -> str:
        return f"{self.name}({', '.join(map(str, arguments))})"


def _spelled(result: Any) -> str:
    """The same text for 3, 3.0 and NumPy's 3, and for a pair as a tuple, list or array."""
    result = result.tolist() if hasattr(result, "tolist") else result
    if isinstance(result, tuple | list):
        return f"({', '.join(map(_spelled, result[:8]))})"
    return str(int(result)) if isinstance(result, float) and result.is_integer() else reprlib.repr(result)


@dataclass(kw_only=True, eq=False, repr=False)
class EncodingExercise(Exercise):
    """Any encoding with the solution's map passes, however its factors are cut."""

    IMPORTS: ClassVar[str] = "from ckbook import layout"

    def judge(self, answer: Any) -> Report:
        try:
            answer = answer() if callable(answer) else answer
            enc = Encoding.from_cpp(answer) if isinstance(answer, str) else answer
        except Exception as error:
            return Report("error", describe(error))
        if not isinstance(enc, Encoding):
            return Report("wrong_kind", f"The answer is a layout.Encoding or its C++ text, not {reprlib.repr(enc)}.")
        target = self.build(self.answer)()
        for what, shape, wanted in (
            ("tile", enc.x_lengths, target.x_lengths),
            ("threads", _threads(enc), _threads(target)),
        ):
            if shape != wanted:
                return Report(
                    "wrong_values",
                    f"The shape of its {what} is {shape}, and should be {wanted}.",
                    symptom=(what, shape),
                )
        for what, mine, right in zip(("thread", "register"), _labels(enc), _labels(target), strict=True):
            if any(wrong := [a != b for a, b in zip(mine, right, strict=True)]):
                i = wrong.index(True)
                x = tuple(map(int, np.unravel_index(i, enc.x_lengths)))
                here, there = _place(enc, x, what), _place(target, x, what)
                message = f"It is in {here}, and should be in {there}."
                difference = Difference(what, enc.x_lengths, wrong, mine, right)
                return Report("wrong_values", message, f"element {x}", difference=difference, symptom=mine)
        return Report("passed")


def _threads(enc: Encoding) -> tuple[int, ...]:
    """A wave dimension of length 1 changes nothing."""
    return tuple(length for length in enc.p_lengths if length > 1)


def _place(enc: Encoding, x: tuple[int, ...], what: str) -> str:
    owners = enc.owners(x)
    if what == "register":
        return f"register {enc.buffer_offset(owners[0][1])}"
    return " and ".join(enc.thread_name(p) for p, _ in owners[:4]) + " and more" * (len(owners) > 4)


def _labels(enc: Encoding) -> tuple[list[str], list[str]]:
    threads, registers = enc.owner_table()
    holders = [",".join(map(str, row)) for row in threads.reshape(-1, enc.copies).tolist()]
    return holders, [str(register) for register in registers.ravel()]


@dataclass(kw_only=True, eq=False, repr=False)
class DescriptorExercise(Exercise):
    """Any descriptor with the solution's offsets passes, whatever its chain."""

    IMPORTS: ClassVar[str] = "from ckbook.layout.descriptors import Merge, Pad, PassThrough, Unmerge, strided"

    def judge(self, answer: Any) -> Report:
        try:
            answer = answer() if callable(answer) else answer
        except Exception as error:
            return Report("error", describe(error))
        if not isinstance(answer, Descriptor):
            return Report("wrong_kind", f"The answer is a descriptor, not {reprlib.repr(answer)}.")
        target = self.build(self.answer)()
        if answer.lengths != target.lengths:
            message = f"Its lengths are {answer.lengths}, and should be {target.lengths}."
            return Report("wrong_values", message, symptom=answer.lengths)
        mine, right = ([str(i) if i >= 0 else "×" for i in d.table().flat] for d in (answer, target))
        if any(wrong := [a != b for a, b in zip(mine, right, strict=True)]):
            i = wrong.index(True)
            found, wanted = ("padding" if text == "×" else f"at offset {text}" for text in (mine[i], right[i]))
            return Report(
                "wrong_values", f"It is {found}, and should be {wanted}.", f"coordinate {unflatten(i, target.lengths)}",
                difference=Difference("offset", target.lengths, wrong, mine, right), symptom=mine,
            )  # fmt: skip
        return Report("passed")
