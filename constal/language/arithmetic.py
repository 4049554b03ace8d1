"""Whether an amount follows from others by simple arithmetic. Amounts are in cents, and every search is bounded.

Among a hundred prices, nearly any amount is the sum or difference of some two. So a way of deriving counts only where
it yields few of the amounts around the one in question, and a match is unlikely to be chance.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

_WINDOW = 500  # Five whole units either side.
_MOST_IN_WINDOW = 12
_MOST_RESULTS = 20_000


class Results:
    """What one way of deriving can yield. One with too many results to list yields nothing."""

    def __init__(self, results: Iterable[int]) -> None:
        listed = list(islice(results, _MOST_RESULTS + 1))
        self._sorted = sorted(set(listed)) if len(listed) <= _MOST_RESULTS else []

    def explain(self, amount: int) -> bool:
        return self._near(amount, 0) > 0 and self._near(amount, _WINDOW) <= _MOST_IN_WINDOW

    def _near(self, amount: int, distance: int) -> int:
        return bisect_right(self._sorted, amount + distance) - bisect_left(self._sorted, amount - distance)


def pairs(amounts: Iterable[int]) -> Iterator[int]:
    for first, second in combinations(amounts, 2):
        yield from (first + second, abs(first - second))


def against(some: Iterable[int], others: Sequence[int]) -> Iterator[int]:
    for first in some:
        for second in others:
            yield from (first + second, abs(first - second))


def sums(amounts: Sequence[int], most: int) -> Iterator[int]:
    """Of up to `most` of them, and of all."""
    yield sum(amounts)
    for count in range(2, min(most, len(amounts)) + 1):
        yield from map(sum, combinations(amounts, count))


def balances(amounts: Sequence[int]) -> Iterator[int]:
    """Of each run of neighbours: up to four with any signs, and longer ones added, or added and taken in turn."""
    for start in range(len(amounts)):
        signed = {amounts[start]}
        for amount in amounts[start + 1 : start + 4]:
            signed = {total + sign * amount for total in signed for sign in (1, -1)}
            yield from map(abs, signed)
        for end in range(start + 2, len(amounts) + 1):
            run = amounts[start:end]
            yield from (sum(run), abs(sum(run[::2]) - sum(run[1::2])))


def scaled(amounts: Iterable[int], counts: Sequence[int], percents: Sequence[float]) -> Iterator[int]:
    """Times or divided by a count; a percentage of it, off it or on top of it. Rounded either way."""
    factors = [factor for count in counts if count for factor in (count, 1 / count)]
    factors += [share / 100 for percent in percents for share in (percent, 100 - percent, 100 + percent)]
    for amount in amounts:
        for factor in factors:
            yield from (int(amount * factor + 1e-6), int(amount * factor + 0.5 + 1e-6))
