"""Markdown as a title and passages of plain text."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

PASSAGE_LENGTH = 700

_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.DOTALL)
_BREAKS = {"softbreak": " ", "hardbreak": "\n"}
_parser = MarkdownIt("commonmark").enable("table")


@dataclass(frozen=True)
class Document:
    title: str
    passages: tuple[str, ...]


def parse(markdown: str, default_title: str) -> Document:
    """The first heading is the title. Each later one starts a passage, and is the first line of those under it."""
    title = ""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for node in SyntaxTreeNode(_parser.parse(_FRONT_MATTER.sub("", markdown))).children:
        text = _plain(node).strip()
        if node.type == "heading":
            sections.append((text if title else "", []))
            title = title or text
        elif text:
            sections[-1][1].append(text)
    passages = (f"{heading}\n{body}".strip() for heading, blocks in sections for body in _packed(blocks))
    return Document(title or default_title, tuple(passages))


def _plain(node: SyntaxTreeNode) -> str:
    if node.type in ("text", "code_inline", "fence", "code_block"):
        return node.content
    parts = [_plain(child) for child in node.children]
    match node.type:
        case "bullet_list":
            return "\n".join(f"- {item}" for item in parts)
        case "ordered_list":
            return "\n".join(f"{number}. {item}" for number, item in enumerate(parts, int(node.attrs.get("start", 1))))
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
