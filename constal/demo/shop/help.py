"""The help articles, which the shop shows and the demo imports as its knowledge base."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ARTICLES = Path(__file__).parent / "articles"


@dataclass(frozen=True)
class Article:
    slug: str
    title: str
    html: str


@cache
def articles() -> dict[str, Article]:
    """By slug, in the order of their titles."""
    found = sorted(map(_read, ARTICLES.glob("*.md")), key=lambda article: article.title)
    return {article.slug: article for article in found}


def _read(path: Path) -> Article:
    heading, _, body = path.read_text(encoding="utf-8").partition("\n")
    return Article(path.stem, heading.removeprefix("# "), MarkdownIt("js-default").render(body))
