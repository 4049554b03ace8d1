"""Spreadsheets of questions and answers. Each question is an article."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice
from typing import Any

from constal.knowledge import markdown
from constal.knowledge.drafts import LARGEST_FILE, Draft, Unreadable
from constal.lib import canonical

_COLUMNS = {
    "question": {"question", "questions", "q"},
    "answer": {"answer", "answers", "a"},
    "url": {"url", "link"},
}
_HEADER_WITHIN = 20
_NO_HEADER = 'It needs a header row with the columns "question" and "answer".'
_CURRENCY = re.compile(r"[$€£¥](?![^\[]*\])|(?<=\[\$)[^\]-]+")

Rows = Iterable[Sequence[str]]

csv.field_size_limit(LARGEST_FILE)


def from_csv(text: str) -> list[Draft]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        if _header(reader):
            strict = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                return _drafts([strict], ragged=False)
            except csv.Error:
                raise Unreadable(f"Its quotation marks do not pair up, by line {strict.line_num}.") from None
    raise Unreadable(_NO_HEADER)


def from_xlsx(content: bytes) -> list[Draft]:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs record a wrong size.
    return _drafts((([_shown(cell) for cell in row] for row in sheet.iter_rows()) for sheet in sheets), ragged=True)


def _shown(cell: Any) -> str:
    """An answer typed as "15%" or "$4" is stored as a bare number."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format:
            return f"{value * 100:.10g}%"
        if currency := _CURRENCY.search(cell.number_format):
            return f"{currency[0]}{value:,.2f}"
    return "" if value is None else str(value)


def _header(rows: Iterator[Sequence[str]]) -> tuple[dict[str, int], int] | None:
    """The columns' places and the row's width. It consumes the rows up to the header."""
    for row in islice(rows, _HEADER_WITHIN):
        names = [cell.strip().strip(":").lower() for cell in row]
        places = {key: names.index(name) for key, spellings in _COLUMNS.items() for name in names if name in spellings}
        if {"question", "answer"} <= places.keys():
            return places, len(row)
    return None


def _drafts(sheets: Iterable[Rows], ragged: bool) -> list[Draft]:
    drafts: dict[str, Draft] = {}
    headed = False
    for rows in map(iter, sheets):
        if header := _header(rows):
            headed = True
            for question, answer, url in _answers(rows, *header, ragged):
                part = canonical.digest(question.lower())
                text = markdown.from_text(answer)
                if part in drafts and text != drafts[part].text:
                    text = f"{drafts[part].text}\n\n{text}"
                drafts[part] = Draft(question, text, url if url.startswith(("http://", "https://")) else "", part)
    if not headed:
        raise Unreadable(_NO_HEADER)
    return list(drafts.values())


def _answers(rows: Rows, places: dict[str, int], width: int, ragged: bool) -> Iterator[tuple[str, str, str]]:
    for row in rows:
        cells = {key: row[place].strip() for key, place in places.items() if place < len(row)}
        question, answer = " ".join(cells.get("question", "").split()), cells.get("answer", "")
        if not ragged and any(cell.strip() for cell in row[width:]):
            raise Unreadable(f'The row of "{question[:60]}" has more cells than the header. Put its text in quotes.')
        repeats_header = question.lower() in _COLUMNS["question"] and answer.lower() in _COLUMNS["answer"]
        if question and answer and not repeats_header:
            yield question, answer, cells.get("url", "")
