"""The controls of a settings form. Each turns a stored value into what is typed, and what is typed back again."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import pydantic_core
from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.utils.text import slugify

_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
Options = Mapping[str, str] | Iterable[str]


class Control(forms.Field):
    """`default` is what applies where the manifest's own types give nothing, as in an adapter's settings."""

    kind = "plain"
    """The branch of settings/parts/control.html that draws it."""
    stores_null = False
    """Whether an empty control stores null. Otherwise it removes the value, and the default applies."""

    def __init__(self, label: str, help: str = "", *, required: bool = False, default: Any = None) -> None:
        super().__init__(label=label, help_text=help, required=required, initial=default)

    def typed(self, stored: Any) -> Any:
        return stored

    def is_edited(self, shown: Any, sent: Any) -> bool:
        return json.dumps(self.to_python(shown)) != json.dumps(self.to_python(sent))


def _text(typed: Any) -> str:
    text = "" if typed is None else str(typed).replace("\r\n", "\n").replace("\r", "\n").strip()
    if "\0" in text:
        raise ValidationError("This cannot hold a NUL character.")
    return text


def _labelled(options: Options) -> dict[str, str]:
    return dict(options) if isinstance(options, Mapping) else {option: option for option in options}


class Text(Control):
    def __init__(
        self,
        label: str,
        help: str = "",
        *,
        rows: int = 0,
        code: bool = False,
        suggested: Sequence[str] = (),
        **more: Any,
    ) -> None:
        super().__init__(label, help, **more)
        self.suggested = suggested
        self._attrs = {"class": "mono", "spellcheck": "false"} if code else {"dir": "auto"}
        self._attrs |= {"list": f"{slugify(label)}-suggested"} if suggested else {}
        self.widget = forms.Textarea(self._attrs | {"rows": rows}) if rows else forms.TextInput(self._attrs)

    def typed(self, stored: Any) -> Any:
        # A browser drops line breaks from a one-line control.
        if "\n" in _text(stored) and not isinstance(self.widget, forms.Textarea):
            self.widget = forms.Textarea(self._attrs | {"rows": 3})
        return stored

    def to_python(self, value: Any) -> Any:
        return _text(value) or None


class Clearable(Text):
    stores_null = True


class Lines(Text):
    def typed(self, stored: Any) -> str:
        return "\n".join(stored or ())

    def to_python(self, value: Any) -> list[str] | None:
        return [line.strip() for line in _text(value).split("\n") if line.strip()] or None


class Schema(Text):
    def __init__(self, label: str, help: str) -> None:
        super().__init__(label, help, rows=6, code=True)

    def typed(self, stored: Any) -> str:
        return json.dumps(stored, indent=2, ensure_ascii=False) if stored else ""

    def to_python(self, value: Any) -> Any:
        try:
            return pydantic_core.from_json(_text(value), allow_inf_nan=False) if _text(value) else None
        except ValueError as error:
            raise ValidationError(f"This is not valid JSON: {error}.") from None


class Secret(Control):
    """It is never drawn with a value, and is no part of the manifest."""

    widget = forms.PasswordInput({"autocomplete": "new-password"})

    def to_python(self, value: Any) -> str | None:
        return _text(value) or None


class Upload(Control):
    widget = forms.FileInput


class Flag(Control):
    kind = "flag"
    widget = forms.CheckboxInput

    def to_python(self, value: Any) -> bool:
        return bool(value)


class Number(Control):
    widget = forms.NumberInput({"step": "any"})

    def to_python(self, value: Any) -> int | float | None:
        number = forms.DecimalField(required=False, max_digits=30).clean(value)
        return None if number is None else int(number) if number == int(number) else float(number)


class Choice(Control):
    """The manifest's own checks refuse a value that is not an option."""

    def __init__(self, label: str, options: Options, help: str = "", *, blank: str | None = None, **more: Any) -> None:
        """`blank` words the empty option of a choice that may be left empty."""
        super().__init__(label, help, required=blank is None, **more)
        self._options, self._blank = _labelled(options), blank

    def typed(self, stored: Any) -> Any:
        empty = {"": self._blank or "Choose…"} if self._blank or not stored else {}
        unlisted = {stored: stored} if stored and stored not in self._options else {}
        self.widget = forms.Select(choices=list((empty | self._options | unlisted).items()))
        return stored

    def to_python(self, value: Any) -> str | None:
        return _text(value) or None


class _Repeated(forms.Widget):
    """Every value that was sent under the control's name."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return data.getlist(name) if isinstance(data, QueryDict) else []


class Duration(Control):
    """Seconds, typed as a number and a unit."""

    kind = "duration"
    widget = _Repeated
    units = tuple(_UNITS)

    def typed(self, stored: Any) -> list[str]:
        if stored is None:
            return ["", "minutes"]
        unit = next((unit for unit, size in _UNITS.items() if stored % size == 0), "seconds")
        return [str(stored / _UNITS[unit]).removesuffix(".0"), unit]

    def to_python(self, value: Any) -> float | None:
        amount, unit = value if len(value) == 2 else ("", "")
        number = Number("").to_python(amount)
        if number is not None and unit not in _UNITS:
            raise ValidationError("Choose a unit.")
        return None if number is None else float(number * _UNITS[unit])


class Picks(Control):
    """Tick boxes for the known options, and a line for others, separated by commas."""

    kind = "picks"
    others: str

    class _Ticks(forms.Widget):
        def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
            return [*data.getlist(name), *data.get(f"{name}.others", "").split(",")]

    widget = _Ticks

    def __init__(self, label: str, options: Options, help: str = "", *, others: str, **more: Any) -> None:
        super().__init__(label, help, **more)
        self._options, self.others = _labelled(options), others

    def typed(self, stored: Any) -> list[str]:
        return list(stored or ())

    def prepare_value(self, value: Any) -> list[tuple[str, str, bool]]:
        """The ticked ones come first, so that they are in sight and keep their order."""
        ticked = dict.fromkeys(filter(None, map(str.strip, value or ())))
        return [(name, self._options.get(name, name), name in ticked) for name in {**ticked, **self._options}]

    def to_python(self, value: Any) -> list[str] | None:
        return list(dict.fromkeys(filter(None, map(_text, value)))) or None


@dataclass(frozen=True)
class Column:
    label: str
    options: list[str] | None = None
    blank: str | None = None
    """Set for a cell that may be left empty. It words the empty option."""
    code: bool = False
    suggested: Sequence[str] = ()


class Rows(Control):
    """A list of records, typed as a table. A row that is left empty is dropped."""

    kind = "rows"
    widget = _Repeated

    def __init__(self, label: str, help: str, /, **columns: Column) -> None:
        super().__init__(label, help)
        self.columns = columns

    def _rows(self, cells: Iterable[str]) -> list[dict[str, str]]:
        grouped = zip_longest(*[iter(cells)] * len(self.columns), fillvalue="")
        return [dict(zip(self.columns, row, strict=True)) for row in grouped if any(map(str.strip, row))]

    def typed(self, stored: Any) -> list[str]:
        return [str(row.get(name) or "").replace("\n", " ") for row in stored or () for name in self.columns]

    def prepare_value(self, value: Any) -> list[list[tuple[Column, str]]]:
        rows = [*self._rows(value or ()), dict.fromkeys(self.columns, "")]
        return [[(self.columns[name], cell) for name, cell in row.items()] for row in rows]

    def to_python(self, value: Any) -> Any:
        return [{name: cell for name, cell in row.items() if cell} for row in self._rows(map(_text, value))]

    def clean(self, value: Any) -> Any:
        for number, row in enumerate(self._rows(map(_text, value)), 1):
            for name, column in self.columns.items():
                if not row[name] and column.blank is None:
                    raise ValidationError(f"Row {number} has no {column.label.lower()}.")
        return self.to_python(value) or None


class Pairs(Rows):
    """A table by the name in its first column. With two columns, each name has a plain value."""

    def typed(self, stored: Any) -> list[str]:
        key, *rest = self.columns
        items = (stored or {}).items()
        return super().typed([{key: name} | ({rest[0]: value} if len(rest) == 1 else value) for name, value in items])

    def clean(self, value: Any) -> Any:
        key, *rest = self.columns
        table = {}
        for row in super().clean(value) or ():
            if (name := row.pop(key)) in table:
                raise ValidationError(f'Two rows are for "{name}".')
            table[name] = row[rest[0]] if len(rest) == 1 else row
        return table or None
