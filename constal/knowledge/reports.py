"""What an import made of each file or page."""

from dataclasses import dataclass
from typing import Literal

from constal.knowledge.formats import NO_TEXT
from constal.knowledge.models import Import, Source


@dataclass(frozen=True)
class Line:
    path: str
    outcome: Literal["indexed", "no text", "failed"]
    problem: str
    articles: int
    passages: int
    kept: bool
    """Whether it could not be read, and its earlier content stays."""


def lines(job: Import) -> list[Line]:
    """Those with a problem come first."""
    ordered = sorted(job.report, key=lambda line: not line["problem"])
    return [Line(outcome=_outcome(line["problem"]), **line) for line in ordered]


def _outcome(problem: str) -> Literal["indexed", "no text", "failed"]:
    return "indexed" if not problem else "no text" if problem.startswith(NO_TEXT) else "failed"


def unread(tenant: str, import_ids: list[int]) -> dict[int, int]:
    """By source, how many files or pages these imports could not index."""
    found = Import.of(tenant).filter(pk__in=import_ids).values_list("source", "report")
    return {source: sum(bool(line["problem"]) for line in report) for source, report in found}


def last_finished(source: Source) -> Import | None:
    return Import.of(source.tenant_id).filter(source=source, finished_at__isnull=False).order_by("id").last()
