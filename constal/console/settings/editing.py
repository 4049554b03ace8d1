"""Editing one part. A form names the change that it was opened on, and saving applies only what was edited since."""

import re
from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest

from approvals import changes
from constal.catalog.manifest import Manifest
from constal.catalog.models import Change
from constal.console.settings import access, parts
from constal.console.settings.controls import Secret, Text
from constal.console.settings.layout import Form, Group, value_at
from constal.console.settings.parts import NEW, Path, Place, Section
from constal.lib.errors import Conflict, Invalid, NotFound
from constal.sdk.values import Json
from constal.tenants.models import Member
from runs import deploying

_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,49}", "Start with a letter, and use up to 50 letters, digits, - and _."
_DOTTED = r"\w[\w./-]{0,199}", "Use up to 200 letters, digits, dots, slashes, - and _."


class Stale(Conflict):
    """Saving would undo something that its author has not seen."""


def change_named(member: Member, given: Mapping[str, Any], name: str) -> Change | None:
    """The change whose id a form carries. 0 stands for the empty configuration."""
    if not re.fullmatch("[0-9]{1,18}", number := given.get(name, "")):
        raise Invalid("This form is incomplete. Open it again.")
    return changes.find(member.tenant_id, int(number)) if int(number) else None


def check_name(name: str, *, dotted: bool = False) -> None:
    pattern, advice = _DOTTED if dotted else _NAME
    if not re.fullmatch(pattern, name):
        raise Invalid(f"Name: {advice}")


class Editor:
    def __init__(self, request: HttpRequest, member: Member, section: Section, path: Path) -> None:
        self._member, self.section, self.path = member, section, path
        posted = request.method == "POST"
        self.opened = change_named(member, request.POST, "opened") if posted else access.head(member)
        self.seen = change_named(member, request.POST, "seen") if posted else self.opened
        """The latest change that the admin has been warned of, and so may overrule."""
        manifest = deploying.manifest_of(member.tenant_id, self.opened)
        data = manifest.model_dump(mode="json")
        part = section.defaults | section.start(request.GET) if self.is_new else parts.find(data, path)
        if part is None or parts.find(data, path[:-2]) is None:
            raise NotFound(f"There is no such {section.noun}.")
        self.place = Place(manifest, path, part, request.GET)
        named = self.is_new and section.name_help is not None
        naming = [Group("", {"name": Text("Name", section.name_help or "", required=True)})] if named else []
        self.form = Form(request, [*naming, *section.groups(self.place)], part)

    @property
    def is_new(self) -> bool:
        return self.path[-1] == NEW

    @property
    def target(self) -> Path:
        """Where the valid form's part will stand."""
        return (*self.path[:-1], self.form.cleaned_data.get("name", NEW)) if self.is_new else self.path

    @property
    def secrets(self) -> dict[str, str]:
        typed = (self.form.cleaned_data[name] for name, each in self.form.controls.items() if isinstance(each, Secret))
        return {self.target[-1]: secret} if (secret := next(typed, None)) else {}

    def revised(self, now: Manifest) -> Manifest:
        edits = self.form.edits()
        current = parts.find(now.model_dump(mode="json"), self.target)
        part = self._added(current, edits) if self.is_new else self._checked(current, edits)
        for name, value in edits.items():
            part = parts.overlaid(part, name, value, stores_null=self.form.controls[name].stores_null)
        return parts.replaced(now, self.target, part)

    def removed(self, now: Manifest) -> Manifest:
        current = parts.find(now.model_dump(mode="json"), self.path)
        if current is not None and current != self._as_seen():
            raise Stale(f"This {self.section.noun} has changed since you opened it. Look again before you remove it.")
        return parts.replaced(now, self.path, None)

    def _added(self, current: Json | None, edits: Json) -> Json:
        if self.section.name_help is not None:
            check_name(self.target[-1], dotted=self.section.dotted)
        if current is not None:
            raise Conflict(f'There is already a {self.section.noun} named "{self.target[-1]}".')
        if "name" not in self.section.spec.model_fields:
            edits.pop("name", None)
        return self.place.part

    def _checked(self, current: Json | None, edits: Json) -> Json:
        if current is None:
            raise Conflict(f"This {self.section.noun} has been removed since you opened it.")
        seen = self._as_seen()
        clashes = [name for name, ours in edits.items() if value_at(current, name) not in (value_at(seen, name), ours)]
        if clashes:
            labels = ", ".join(f"“{self.form.controls[name].label}”" for name in clashes)
            raise Stale(f"Since you opened this form, {labels} has been changed. Save again to replace that change.")
        return current

    def _as_seen(self) -> Any:
        return parts.find(deploying.manifest_of(self._member.tenant_id, self.seen).model_dump(mode="json"), self.path)
