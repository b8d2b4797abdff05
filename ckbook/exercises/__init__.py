"""Graded exercises. A wrong answer gets the smallest case that fails, a picture and the likely cause.

    exercise = exercises.get("masked_copy")
    exercise.check(my_kernel); exercise.hint(); exercise.solution()

Torch and Triton are loaded only for an exercise whose answer is a kernel.
"""

from .catalogue import get, names
from .exercise import Exercise
from .grading import grade
from .report import Report
from .summary import Progress, progress

__all__ = ["Exercise", "Progress", "Report", "get", "grade", "names", "progress"]
