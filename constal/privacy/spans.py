"""Stretches of a text that hold personal data."""

from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def merge(spans: Iterable[Span]) -> list[Span]:
    """Joins spans that overlap. The longest gives its kind, and of equally long ones the first given."""
    merged: list[Span] = []
    longest = 0
    for span in sorted(spans, key=lambda span: span.start):
        length = span.end - span.start
        if merged and span.start < merged[-1].end:
            last = merged[-1]
            merged[-1] = Span(last.start, max(last.end, span.end), span.kind if length > longest else last.kind)
            longest = max(longest, length)
        else:
            merged.append(span)
            longest = length
    return merged
