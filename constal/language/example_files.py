"""Routing examples from a CSV file, as a spreadsheet saves it."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from constal.lib.errors import Invalid

LARGEST_FILE = 20_000_000
_COLUMNS = ("text", "destination")
_TITLE_LINES = 20


def read_examples(content: bytes) -> list[tuple[str, str]]:
    """Each row's text and destination. Destinations that differ only in case take their first spelling."""
    if len(content) > LARGEST_FILE:
        raise Invalid(f"The file is larger than {LARGEST_FILE // 1_000_000} MB.")
    try:
        lines = io.StringIO(content.decode("utf-8-sig"), newline=None).readlines()
    except UnicodeDecodeError:
        raise Invalid('The file is not UTF-8 text. Save it as "CSV UTF-8".') from None
    spellings: dict[str, str] = {}
    return [(text, spellings.setdefault(name.casefold(), name)) for text, name in _examples(lines)]


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, delimiter and names."""
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        for delimiter in ",;\t|":
            names = [name.strip().strip('"').strip().casefold() for name in line.split(delimiter)]
            if all(names.count(column) == 1 for column in _COLUMNS):
                return number, delimiter, names
    raise Invalid('The file needs a header row with one column named "text" and one named "destination".')


def _examples(lines: list[str]) -> Iterator[tuple[str, str]]:
    header, delimiter, names = _header(lines)
    width = max(position for position, name in enumerate(names, 1) if name)
    rows = csv.reader(lines[header:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = header + 1
    try:
        for row in rows:
            cells = [" ".join(cell.split()) for cell in row] + [""] * width
            text, destination = (cells[names.index(column)] for column in _COLUMNS)
            if any(cells[width:]):
                raise Invalid(f"Line {number} has more cells than the header. Quote a text that holds {delimiter!r}.")
            if bool(text) != bool(destination):
                raise Invalid(f"Line {number} has no {'destination' if text else 'text'}.")
            if text and (text.casefold(), destination.casefold()) != _COLUMNS:
                yield text, destination
            number = header + rows.line_num + 1
    except csv.Error as error:
        raise Invalid(f"Line {number} is not valid CSV ({error}). Check its quotation marks.") from None
