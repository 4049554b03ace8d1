"""Knowledge is no part of the manifest, so these forms feed its own actions."""

from django import forms

from constal.console.settings.controls import Control, Flag, Number, Text
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.knowledge.drafts import LARGEST_FILE

_MOST_FILES = 100
"""Django's own bound on one request."""


class _Chooser(forms.FileInput):
    allow_multiple_selected = True


class _Files(Control):
    widget = _Chooser({"data-largest": LARGEST_FILE, "data-most": _MOST_FILES})


def _cited() -> Text:
    return Text("Public address", "Where customers can read it, for citations. It may be empty.")


def base() -> list[Group]:
    return [Group("", {"name": Text("Name", "Such as help.", required=True)})]


def upload() -> list[Group]:
    help = (
        "Markdown, text, HTML, PDF, DOCX, or CSV or XLSX with the columns “question” and “answer”. "
        f"Up to {_MOST_FILES} files and {LARGEST_FILE // 2**20} MB at a time. Each replaces an upload of the same name."
    )
    return [Group("", {"files": _Files("Files", help, required=True), "url": _cited()})]


def site() -> list[Group]:
    reach = "From a page, links under its folder are followed. From a sitemap, the pages that it lists are read."
    controls = {
        "address": Text("Address", reach, required=True),
        "refresh_hours": Number("Hours between refreshes", "With 0, only on request.", required=True, default=24),
        "allow_private": common.allow_private(),
    }
    return [Group("", controls)]


def article(*, new: bool) -> list[Group]:
    controls: dict[str, Control] = {
        "title": Text("Title", required=True),
        "text": Text("Text", "Markdown. Each heading starts a passage.", rows=16, required=True),
    }
    if new:
        controls |= {"url": _cited(), "staff_only": Flag("Staff only", "It is kept out of every customer's turn.")}
    return [Group("", controls)]


def question() -> list[Group]:
    controls = {
        "question": Text("Question", "As a customer would put it. No model is called.", required=True),
        "staff": Flag("Include staff-only articles"),
    }
    return [Group("", controls)]
