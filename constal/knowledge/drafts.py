"""What reading a source gives, before anything is stored."""

from dataclasses import dataclass

LARGEST_FILE = 20 * 1024 * 1024
TOO_LARGE = f"It is larger than {LARGEST_FILE // 1024 // 1024} MB."


class Unreadable(Exception):
    """Says why, in a sentence for the report."""


@dataclass(frozen=True)
class Draft:
    title: str
    text: str
    """Markdown."""
    url: str = ""
    part: str = ""


@dataclass(frozen=True)
class Reading:
    """One file or page: its articles, or the problem that kept it from being read."""

    path: str
    drafts: tuple[Draft, ...] = ()
    problem: str = ""


def storable(text: str) -> str:
    """Without the NULs and lone surrogates that databases refuse."""
    return text.replace("\0", "").encode(errors="replace").decode()
