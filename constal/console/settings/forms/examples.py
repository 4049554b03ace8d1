"""A classifier's examples, typed one on each line or added from a CSV file."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.html import format_html
from django.utils.safestring import SafeString

from constal.console.settings.controls import Control, Text
from constal.language.example_files import read_examples
from constal.lib.errors import Invalid

_ARROW = "->"
_HELP = (
    f"One on each line, as in: Where is my parcel? {_ARROW} orders. The arrow is a hyphen and “>”. "
    "Name each destination after a route. "
    "The rows of a CSV file with the columns “text” and “destination” are added to these."
)


class _TextAndFile(forms.Textarea):
    needs_multipart_form = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.get(name, ""), files.get(f"{name}.file")

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        chooser = '{}<input type="file" name="{}.file" accept=".csv,.tsv" aria-label="CSV file of examples">'
        return format_html(chooser, super().render(name, value[0], attrs, renderer), name)


class Examples(Control):
    widget = _TextAndFile({"rows": 12, "dir": "auto"})

    def __init__(self) -> None:
        super().__init__("Examples", _HELP, required=True)

    def typed(self, stored: Any) -> tuple[str, None]:
        pairs = ((phrase, name) for name, phrases in (stored or {}).items() for phrase in phrases)
        return "\n".join(" ".join(f"{phrase} {_ARROW} {name}".split()) for phrase, name in pairs), None

    def to_python(self, value: Any) -> dict[str, list[str]] | None:
        text, file = value
        examples: dict[str, list[str]] = {}
        for phrase, destination in dict.fromkeys([*_in_text(text), *_in_file(file)]):
            examples.setdefault(destination, []).append(phrase)
        return examples or None


def _in_text(text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate((Text("").to_python(text) or "").split("\n"), 1):
        phrase, _, destination = map(str.strip, line.rpartition(_ARROW))
        if phrase and destination:
            yield phrase, destination
        elif line.strip():
            raise ValidationError(f"Line {number} needs a phrase, then {_ARROW}, then its destination.")


def _in_file(file: Any) -> list[tuple[str, str]]:
    if file is None:
        return []
    file.seek(0)
    try:
        return read_examples(file.read())
    except Invalid as refusal:
        raise ValidationError(f"{file.name}: {refusal}") from None
