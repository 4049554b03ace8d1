"""A form made of groups of controls. A control's name is the dotted path of its value, as in "settings.url"."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest

from constal.console.settings.controls import Control, Secret
from constal.sdk.values import Json


@dataclass(frozen=True)
class Group:
    title: str
    controls: Mapping[str, Control]
    help: str = ""
    when: tuple[str, ...] = ()
    """The name of another control, then the values of it for which this group applies."""
    folded: bool = False


def value_at(holder: Any, name: str, default: Any = None) -> Any:
    for step in name.split("."):
        if not isinstance(holder, dict) or step not in holder:
            return default
        holder = holder[step]
    return holder


class Form(forms.Form):
    """It is bound if the request is a POST."""

    use_required_attribute = False

    def __init__(self, request: HttpRequest, groups: Iterable[Group], stored: Json | None = None) -> None:
        posted = request.method == "POST"
        super().__init__(request.POST if posted else None, request.FILES if posted else None)
        self.groups = list(groups)
        self.controls = {name: control for group in self.groups for name, control in group.controls.items()}
        self.fields.update(self.controls)
        for name, control in self.controls.items():
            self.initial[name] = control.typed(value_at(stored, name, control.initial))

    def applies(self, group: Group) -> bool:
        return not group.when or self[group.when[0]].value() in group.when[1:]

    def clean(self) -> Json:
        for name in (name for group in self.groups if not self.applies(group) for name in group.controls):
            self.errors.pop(name, None)
            self.cleaned_data[name] = None
        return self.cleaned_data

    def _is_edited(self, name: str) -> bool:
        return self.controls[name].is_edited(self.initial[name], self[name].data)

    def edits(self) -> Json:
        """The values that were changed from those shown. A group that has just ceased to apply is emptied."""
        return {
            name: self.cleaned_data[name]
            for group in self.groups
            for name, control in group.controls.items()
            if not isinstance(control, Secret) and self._is_edited(name if self.applies(group) else group.when[0])
        }

    def drawn(self) -> Iterator[tuple[Group, list[forms.BoundField], bool]]:
        """Each group with its controls, and whether any of them is at fault."""
        for group in self.groups:
            yield group, [self[name] for name in group.controls], any(name in self.errors for name in group.controls)
