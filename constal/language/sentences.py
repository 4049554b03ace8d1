"""Cuts streamed text into sentences, so that each can be checked before anyone sees it."""

import re

_ENDED = re.compile(r"[.!?\u2026\u3002\uff01\uff1f\u061f\u0964][\"'\u201d\u2019)*_]{0,4}(?:\[[\d,]{1,9}\]){0,9}$")
_ABBREVIATED = re.compile(
    r"(?i)(?:^|\W)(?:[a-z]|mrs?|ms|dr|st|no|rs|vs|ref|approx|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\.$"
)
_NUMBERED = re.compile(r"[*#]{0,4}\d{1,3}\.")
_CITATION = re.compile(r"(?:\[[\d,]{1,9}\]){1,9}")
_TAIL = 120


class Sentences:
    """Cuts only after white space, so never inside a number, link or identifier.

    The outputs concatenate to the input, and are the same however the stream was divided into pieces.
    """

    def __init__(self) -> None:
        self._held: list[str] = []
        self._word = ""
        self._words_on_line = 0
        self._ended = self._broken = self._spaced = False

    def feed(self, piece: str) -> list[str]:
        """The sentences that this piece completes. One is complete when the next has begun."""
        complete = []
        for run in re.findall(r"\s+|\S+", piece):
            if run.isspace():
                self._end_word("\n" in run)
            else:
                if self._spaced and self._starts_sentence(run[0]):
                    complete += self.close()
                if self._spaced:
                    self._word, self._spaced, self._broken = "", False, False
                self._word = (self._word + run)[-_TAIL:]
            self._held.append(run)
        return complete

    def close(self) -> list[str]:
        """Whatever is left."""
        rest, self._held = "".join(self._held), []
        return [rest] if rest else []

    def _end_word(self, line_ends: bool) -> None:
        if self._word and not self._spaced:
            marker = self._words_on_line == 0 and _NUMBERED.fullmatch(self._word)
            stop = _ENDED.search(self._word) and not _ABBREVIATED.search(self._word) and not marker
            self._ended = bool(stop or (self._ended and _CITATION.fullmatch(self._word)))
            self._words_on_line += 1
            self._spaced = True
        if line_ends:
            self._broken, self._words_on_line = self._spaced, 0

    def _starts_sentence(self, first: str) -> bool:
        if self._word.endswith(("](", "]:")):  # A Markdown link's address is still to come.
            return False
        return self._broken or (self._ended and first != "[" and not first.islower())
