"""A folder of Markdown files as a source of articles."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from constal.knowledge import markdown


@dataclass(frozen=True)
class Draft:
    """An article that has been read and not yet stored."""

    source: str
    title: str
    url: str
    passages: tuple[str, ...]


def read(folder: Path, url: str | None) -> list[Draft]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    names = sorted(file.relative_to(folder) for file in folder.rglob("*.md") if file.is_file())
    return [_draft(folder, name, url) for name in names if not any(part.startswith(".") for part in name.parts)]


def _draft(folder: Path, name: Path, url: str | None) -> Draft:
    try:
        text = (folder / name).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{folder / name} is not UTF-8 text.") from None
    document = markdown.parse(text, default_title=name.stem)
    address = f"{url.rstrip('/')}/{quote(name.with_suffix('').as_posix())}" if url else ""
    return Draft(name.as_posix(), document.title, address, document.passages)
