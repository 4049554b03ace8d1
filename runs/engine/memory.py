"""What a loaded run knows of its journal: results to replay, notes of unfinished steps, and results to reuse."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from runs.journal import Entry

ATTEMPT = "attempt"
"""The note of a step whose function failed and will be called again."""


def ancestors(step: str) -> Iterator[str]:
    while step := step.rpartition("/")[0]:
        yield step


class Memory:
    def __init__(self, earlier_tries: Iterable[Entry] = ()) -> None:
        self.results: dict[str, Entry] = {}
        """In journal order. A finished step hides the steps inside it."""
        self.notes: dict[str, list[Entry]] = {}
        self.cut_short: dict[str, list[Entry]] = {}
        """The notes of steps that were still unfinished when the work around them ended."""
        self.begun: set[str] = set()
        """The unfinished steps that a replay must reach."""
        self._earlier: dict[str, Entry] = {}
        self._answered: dict[str, list[str]] = {}
        """For each write that has not been proven to fail, the failures that it may have been made in answer to."""
        self._standing: set[str] | None = None
        for entry in earlier_tries:
            self._weigh(entry)
            self._earlier[entry.step] = entry
        self.spent: Counter[str] = Counter()
        self._inside: dict[str, set[str]] = defaultdict(set)

    def _weigh(self, entry: Entry) -> None:
        if entry.data.get("after") and not entry.final:
            self._answered[entry.step], self._standing = entry.data["after"], None
        elif entry.kind == "call" and "error" in entry.data and entry.step in self._answered:
            del self._answered[entry.step]
            self._standing = None

    def reusable(self, step: str) -> Entry | None:
        """An earlier attempt's result: a success, a person's refusal, or a failure that a write has made up for."""
        entry = self._earlier.get(step)
        if entry is None or not entry.final or entry.kind in ("state", "token") or step in self.notes:
            return None
        if self._standing is None:
            self._standing = {failed for after in self._answered.values() for failed in after}
        return entry if entry.data.get("error") in (None, "Rejected") or step in self._standing else None

    def add(self, entry: Entry) -> None:
        self._weigh(entry)
        if not entry.data.get("reused"):
            self.spent.update(entry.data.get("spent", {}))
        for outer in ancestors(entry.step):
            self._inside[outer].add(entry.step)
        if entry.final:
            for step in (*self._inside.pop(entry.step, ()), entry.step):
                self.results.pop(step, None)
                if (notes := self.notes.pop(step, None)) and step != entry.step:
                    self.cut_short[step] = notes
                self.begun.discard(step)
            self.results[entry.step] = entry
            return
        self.notes.setdefault(entry.step, []).append(entry)
        self.begun.add(entry.step)
        if entry.kind == ATTEMPT:
            for step in self._inside[entry.step]:
                self.begun.discard(step)
                if done := self.results.pop(step, None):
                    self._earlier[step] = done

    def left_by(self, step: str) -> list[Entry]:
        return [*self.cut_short.get(step, ()), *self.notes.get(step, ())]

    def has_inside(self, step: str) -> bool:
        return bool(self._inside.get(step))

    def start_over(self) -> None:
        """After a checkpoint, no earlier step can be met again."""
        self.results.clear()
        self.cut_short |= self.notes
        self.notes.clear()
        self.begun.clear()
        self._inside.clear()
