"""An HTML page as an article, without the site around it."""

import re
from dataclasses import dataclass

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from constal.knowledge import markdown
from constal.knowledge.drafts import Draft

SIGN_IN = "It is a sign-in page. Only public pages can be imported."
SHELL = "It has no text without JavaScript. Import a sitemap of plain pages, or the articles as files."

_NOT_TEXT = "title, script, style, noscript, template, svg, iframe, img, select, textarea"
_SURROUNDINGS = (
    "nav, aside, footer, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=dialog], [role=search]"
)
_SIGNING_IN = re.compile(r"^\W*(?:please )?(?:sign|log)[ -]?(?:in|on)\b", re.IGNORECASE)
_WAITING = re.compile(r"^\W*loading\b|\bjavascript\b", re.IGNORECASE)
_BRIEF = 200
_converter = MarkdownConverter(heading_style="ATX", escape_misc=True, strip=["a"], table_infer_header=True)


@dataclass(frozen=True)
class Page:
    draft: Draft
    links: tuple[str, ...]
    base: str
    """What the page says its links are relative to, if anything."""
    problem: str
    noindex: bool


def read(content: bytes, default_title: str, encoding: str | None = None) -> Page:
    soup = BeautifulSoup(content, "lxml", from_encoding=encoding)
    links = tuple(str(link["href"]) for link in soup.select("a[href]"))
    base = "".join(str(tag["href"]) for tag in soup.select("base[href]", limit=1))
    noindex = bool(soup.select_one("meta[name=robots i][content*=noindex i]"))
    scripted, named = bool(soup.script), _words(soup.title)
    main = _main(soup)
    heading = main.h1 or soup.h1
    title = _words(heading) or named or default_title
    if heading:
        heading.extract()
    problem = _problem(main, title, scripted, headed=heading is not None)
    return Page(Draft(title, _converter.convert_soup(main).strip()), links, base, problem, noindex)


def _main(soup: BeautifulSoup) -> Tag:
    for tag in soup.select(f"{_NOT_TEXT}, {_SURROUNDINGS}"):
        tag.extract()
    articles = soup.select("article")
    main = soup.select_one("main, [role=main]") or (articles[0] if len(articles) == 1 else soup)
    for tag in soup.select("header") if main is soup else []:
        if not tag.find_parent(["article", "section"]):
            tag.replace_with(*tag.select("h1", limit=1) or [""])
    for link in main.select("li > a, main > a, article > a, body > a"):
        # A link with no words beside it is a menu's entry.
        if link.parent and not any(text.strip() for text in link.parent.find_all(string=True, recursive=False)):
            link.extract()
    for item in main.select("li"):
        if not _words(item):
            item.extract()
    for question in main.select("summary, dt"):
        question.name = "h3"
    for answer in main.select("dd"):
        answer.name = "div"
    return main


def _problem(main: Tag, title: str, scripted: bool, headed: bool) -> str:
    text = _words(main)
    if main.select_one("input[type=password i]") and len(text) < markdown.PASSAGE_LENGTH:
        return SIGN_IN
    if len(text) >= _BRIEF:
        return ""
    if _SIGNING_IN.match(title) and main.select_one("form, button, a"):
        return SIGN_IN
    return SHELL if scripted and (_WAITING.search(text) or not (headed or main.p)) else ""


def _words(tag: Tag | None) -> str:
    return " ".join(tag.get_text().split()) if tag else ""
