"""Keeping a minimum or a maximum together with its index, which is the lowest of any ties, or with the number of ties.

An IDENTITY above 0 means a minimum. With SKIP_NAN a NaN loses to every number, and otherwise it beats them all.
``a == a`` is false only for NaN.
"""

import triton
import triton.language as tl


@triton.jit
def _beats(new: tl.tensor, best: tl.tensor, IDENTITY: tl.constexpr, SKIP_NAN: tl.constexpr) -> tl.tensor:
    no_better = new >= best if IDENTITY > 0 else new <= best  # false if either is NaN
    better_or_nan = ~no_better
    if SKIP_NAN:
        may_win = new == new  # a NaN never wins
    else:
        may_win = best == best  # the first NaN never loses
    return better_or_nan & may_win


@triton.jit
def equal_or_both_nan(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return (a == b) | ((a != a) & (b != b))


@triton.jit
def is_tie(value: tl.tensor, extreme: tl.tensor, SKIP_NAN: tl.constexpr) -> tl.tensor:
    """Whether a value equals an extreme that it took part in. Unless NaN is skipped, a NaN has made that NaN too."""
    tie = value == extreme
    if not SKIP_NAN:
        tie |= value != value
    return tie


@triton.jit
def count_if_equal(count: tl.tensor, counted: tl.tensor, extreme: tl.tensor) -> tl.tensor:
    """The ``count`` of elements that equal ``counted`` stands only as long as that value is the extreme."""
    return tl.where(equal_or_both_nan(counted, extreme), count, 0)


@triton.jit
def keep_better(
    best: tl.tensor,
    best_index: tl.tensor,
    new: tl.tensor,
    new_index: tl.tensor,
    IDENTITY: tl.constexpr,
    SKIP_NAN: tl.constexpr,
) -> tl.tuple:
    """For values that arrive in the order of their indices, so that a tie changes nothing."""
    wins = _beats(new, best, IDENTITY, SKIP_NAN)
    return tl.where(wins, new, best), tl.where(wins, new_index, best_index)


@triton.jit
def keep_better_or_earlier(
    best: tl.tensor,
    best_index: tl.tensor,
    new: tl.tensor,
    new_index: tl.tensor,
    IDENTITY: tl.constexpr,
    SKIP_NAN: tl.constexpr,
) -> tl.tuple:
    """For values that arrive in any order, as the partial results of a first call may."""
    wins = _beats(new, best, IDENTITY, SKIP_NAN) | (equal_or_both_nan(new, best) & (new_index < best_index))
    return tl.where(wins, new, best), tl.where(wins, new_index, best_index)


@triton.jit
def first_extreme(
    values: tl.tensor,
    indices: tl.tensor,
    REDUCE_ROWS: tl.constexpr,
    IDENTITY: tl.constexpr,
    SKIP_NAN: tl.constexpr,
    PARTIAL: tl.constexpr,
) -> tl.tuple:
    """Each row's extreme, and then the lowest index that has it.

    If NaN is skipped and a row has nothing else, it gives the identity and index 0. A PARTIAL result stays NaN, so that
    the second call skips it too.
    """
    NO_INDEX: tl.constexpr = indices.dtype.get_int_max_value()
    if SKIP_NAN:
        extreme = REDUCE_ROWS(tl.where(values == values, values, IDENTITY))
        index = tl.min(tl.where(values == extreme[:, None], indices, NO_INDEX), 1)
        if PARTIAL:
            extreme = tl.where(index == NO_INDEX, float("nan"), extreme)
        index = tl.where(index == NO_INDEX, 0, index)
    else:
        extreme = REDUCE_ROWS(values)  # a NaN among the values makes the extreme NaN
        is_extreme = (values == extreme[:, None]) | (values != values)
        index = tl.min(tl.where(is_extreme, indices, NO_INDEX), 1)
    return extreme, index
