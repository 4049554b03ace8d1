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
        self.begun: set[str] = set()
        """The unfinished steps that a replay must reach."""
        self.reusable = {entry.step: entry for entry in earlier_tries if entry.reusable}
        self.spent: Counter[str] = Counter()
        self._inside: dict[str, set[str]] = defaultdict(set)

    def add(self, entry: Entry) -> None:
        if not entry.data.get("reused"):
            self.spent.update(entry.data.get("spent", {}))
        for outer in ancestors(entry.step):
            self._inside[outer].add(entry.step)
        if entry.final:
            for step in (*self._inside.pop(entry.step, ()), entry.step):
                self.results.pop(step, None)
                self.notes.pop(step, None)
                self.begun.discard(step)
            self.results[entry.step] = entry
            return
        self.notes.setdefault(entry.step, []).append(entry)
        self.begun.add(entry.step)
        if entry.kind == ATTEMPT:
            for step in self._inside[entry.step]:
                self.begun.discard(step)
                if (done := self.results.pop(step, None)) and done.reusable:
                    self.reusable[step] = done

    def has_inside(self, step: str) -> bool:
        return bool(self._inside.get(step))

    def start_over(self) -> None:
        """After a checkpoint, no earlier step can be met again."""
        self.results.clear()
        self.notes.clear()
        self.begun.clear()
        self._inside.clear()
