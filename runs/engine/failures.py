"""Which failures a write may have been made in answer to.

Code that sees a call fail may make up for it with another write. If a retry then repeated the first call and it
worked, both would apply. So each intent names the failures that its branch could have known of, and those stand.
"""

from collections.abc import Iterable, Iterator

from runs.engine.branches import Branch


class Failures:
    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self._when = dict.fromkeys(earlier, 0)

    def __iter__(self) -> Iterator[str]:
        return iter(self._when)

    def delivered(self, step: str, branch: Branch, *, failed: bool, wrote: bool) -> None:
        if wrote:
            self.forget(self.known_to(branch))
        if failed:
            self._when[step] = branch.stir()

    def forget(self, steps: Iterable[str]) -> None:
        for step in steps:
            self._when.pop(step, None)

    def known_to(self, branch: Branch) -> list[str]:
        """A task that was already running beside the one that failed did not start because of it."""
        tasks = [outer for outer in branch.lineage() if outer.task]
        return [
            step
            for step, when in self._when.items()
            if not any(task.born < when and not step.startswith(f"{task.path}/") for task in tasks)
        ]
