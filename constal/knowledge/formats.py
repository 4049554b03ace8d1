"""A file's bytes as articles. The libraries for PDF and Office files are imported when one is met."""

import io
import logging
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from constal.knowledge import markdown, pages, sheets
from constal.knowledge.drafts import LARGEST_FILE, TOO_LARGE, Draft, Reading, Unreadable, storable

NO_TEXT = "It has no text."
_LARGEST_UNPACKED = 10 * LARGEST_FILE

# pypdf logs pieces of the files that it repairs.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read(path: str, content: bytes, url: str = "", suffix: str = "") -> Reading:
    """`suffix` says what kind of file it is, when its path does not."""
    name = PurePosixPath(path)
    suffix = suffix or name.suffix.lower()
    try:
        check(suffix, len(content))
        return reading(path, _READERS[suffix](content, name.stem), url)
    except Unreadable as problem:
        return Reading(path, problem=str(problem))
    except Exception:  # Parsers raise errors of every kind on a damaged file.
        return Reading(path, problem=f"It is damaged, locked with a password, or not really a {suffix} file.")


def check(suffix: str, size: int) -> None:
    if suffix not in _READERS:
        raise Unreadable(f"Its type is not one that can be imported: {', '.join(_READERS)}.")
    if size > LARGEST_FILE:
        raise Unreadable(TOO_LARGE)


def reading(path: str, drafts: list[Draft], url: str) -> Reading:
    kept = tuple(
        replace(
            draft,
            title=storable(draft.title)[: markdown.LONGEST_TITLE],
            text=storable(draft.text),
            url=storable(draft.url or url),
        )
        for draft in drafts
        if markdown.passages(storable(draft.text))
    )
    return Reading(path, kept, "" if kept else NO_TEXT)


def _decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("It is not UTF-8 text. Save it again with the encoding UTF-8.") from None


def _unpackable(content: bytes) -> bytes:
    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _LARGEST_UNPACKED:
        raise Unreadable(f"It unpacks to more than {_LARGEST_UNPACKED // 1024 // 1024} MB.")
    return content


def _markdown(content: bytes, name: str) -> list[Draft]:
    return [Draft(*markdown.split_title(_decoded(content), name))]


def _text(content: bytes, name: str) -> list[Draft]:
    return [Draft(*markdown.split_title(markdown.from_text(_decoded(content)), name))]


def _html(content: bytes, name: str) -> list[Draft]:
    page = pages.read(content, name)
    if page.problem:
        raise Unreadable(page.problem)
    return [page.draft]


def _pdf(content: bytes, name: str) -> list[Draft]:
    from pypdf import PdfReader

    text = "\n\n".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
    if not text.strip():
        raise Unreadable(f"{NO_TEXT} If it is a scan, run it through text recognition (OCR) first.")
    return [Draft(name, markdown.from_text(text))]


def _docx(content: bytes, name: str) -> list[Draft]:
    import mammoth

    # Without `convert_image`, every picture would be read and encoded.
    html = mammoth.convert_to_html(
        io.BytesIO(_unpackable(content)), style_map="p.Title => h1:fresh", convert_image=lambda _: []
    ).value
    return [pages.read(html.encode(), name, "utf-8").draft]


_READERS: dict[str, Callable[[bytes, str], list[Draft]]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".txt": _text,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _docx,
    ".csv": lambda content, _: sheets.from_csv(_decoded(content)),
    ".tsv": lambda content, _: sheets.from_csv(_decoded(content)),
    ".xlsx": lambda content, _: sheets.from_xlsx(_unpackable(content)),
}
