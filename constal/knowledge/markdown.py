"""Markdown as a title and passages of plain text."""

import re
import textwrap
from collections.abc import Iterator

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

PASSAGE_LENGTH = 700
LONGEST_TITLE = 300

_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---\n", re.DOTALL)
_NAMED_TITLE = re.compile(r"^title: *(.+)", re.MULTILINE)
_MARKUP = re.compile(r"[\\`*_\[<>#&|~]")
_BREAKS = {"softbreak": " ", "hardbreak": "\n"}
_parser = MarkdownIt("commonmark").enable("table")


def split_title(markdown: str, default: str) -> tuple[str, str]:
    """The title, from an opening heading or the front matter, and the text after it."""
    markdown = re.sub(r"\r\n?", "\n", markdown).replace("\N{NO-BREAK SPACE}", " ")
    named = None
    if front := _FRONT_MATTER.match(markdown):
        markdown, named = markdown[front.end() :], _NAMED_TITLE.search(front[0])
    first = next((node for node in _blocks(markdown[:5000]) if _plain(node).strip()), None)
    if first and first.map and first.type == "heading" and (first.tag == "h1" or not named):
        return _plain(first).strip(), "\n".join(markdown.split("\n")[first.map[1] :]).strip("\n")
    return named[1].strip("\"' ") if named else default, markdown.strip("\n")


def from_text(text: str) -> str:
    """Markdown that reads as this plain text does."""
    return "\n".join(_MARKUP.sub(r"\\\g<0>", line.strip()) for line in text.splitlines())


def passages(markdown: str) -> list[str]:
    """Each heading starts a passage, and is the first line of those under it."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for node in _blocks(markdown):
        text = _plain(node).strip()
        if node.type == "heading" and len(text) <= LONGEST_TITLE:
            sections.append((text, []))
        elif text:
            sections[-1][1].append(text)
    return [f"{heading}\n{body}".strip() for heading, blocks in sections for body in _packed(blocks)]


def _blocks(markdown: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(_parser.parse(markdown)).children


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("text", "code_inline", "fence", "code_block"):
        return node.content
    parts = [_plain(child) for child in node.children]
    match node.type:
        case "html_block":
            return BeautifulSoup(node.content, "lxml").get_text(" ", strip=True)
        case "html_inline":
            return " " if node.content.lower().startswith("<br") else ""
        case "bullet_list":
            return "\n".join(f"- {item}" for item in parts)
        case "ordered_list":
            return "\n".join(f"{child.info}. {item}" for child, item in zip(node.children, parts, strict=True))
        case "list_item" | "blockquote" | "table" | "thead" | "tbody":
            return "\n".join(parts)
        case "tr":
            return " | ".join(parts)
    return _BREAKS.get(node.type) or "".join(parts)


def _packed(blocks: list[str]) -> Iterator[str]:
    """Neighbouring blocks share a passage while they fit."""
    passage = ""
    for piece in (piece for block in blocks for piece in _pieces(block)):
        if passage.strip() and len(passage) + len(piece) > PASSAGE_LENGTH:
            yield passage.strip()
            passage = ""
        passage += piece
    if passage.strip():
        yield passage.strip()


def _pieces(block: str) -> Iterator[str]:
    """A block whole if it fits, or else its lines and sentences. Each piece ends with the space that follows it."""
    if len(block) <= PASSAGE_LENGTH:
        yield f"{block}\n\n"
        return
    for sentence in re.split(r"(?<=\n)|(?<=\D[.!?] )", f"{block}\n"):
        if len(sentence) <= PASSAGE_LENGTH:
            yield sentence
        else:
            yield from (f"{line} " for line in textwrap.wrap(sentence, PASSAGE_LENGTH))
    yield "\n"
