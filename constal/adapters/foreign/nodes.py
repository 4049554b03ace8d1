"""A value in somebody else's document, which knows its place there and can follow a local $ref."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

_MAX_HOPS = 50


class Unsupported(Exception):
    """A sound operation that Constal cannot call. The message is a sentence that says why."""


@dataclass(frozen=True)
class Node:
    root: Any
    value: Any
    path: tuple[str, ...] = ()

    def fault(self, cause: str) -> ValueError:
        return ValueError(f"{'.'.join(self.path) or 'The document'}: {cause}.")

    def mapping(self) -> dict[str, Any]:
        """An absent or empty value counts as an empty object."""
        if not isinstance(self.value, dict | None):
            raise self.fault("this must be an object")
        return self.value or {}

    def __getitem__(self, key: str) -> "Node":
        return Node(self.root, self.mapping().get(key), (*self.path, key))

    def entries(self) -> dict[str, "Node"]:
        return {key: self[key] for key in self.mapping()}

    def elements(self) -> list["Node"]:
        if not isinstance(self.value, list | None):
            raise self.fault("this must be a list")
        return [Node(self.root, item, (*self.path, str(n))) for n, item in enumerate(self.value or ())]

    def text(self) -> str:
        if isinstance(self.value, dict | list):
            raise self.fault("this must be text")
        return "" if self.value is None else str(self.value).strip()

    @property
    def is_reference(self) -> bool:
        return isinstance(self.value, dict) and "$ref" in self.value

    def target(self) -> "Node":
        reference = self["$ref"].text()
        if not reference:
            raise self.fault('the $ref is empty. In YAML, put quotes around one that starts with "#"')
        if not reference.startswith("#"):
            raise self.fault(f'the $ref "{reference}" is in another file. Bundle the document into one file first')
        anchor, *steps = (part.replace("~1", "/").replace("~0", "~") for part in unquote(reference[1:]).split("/"))
        value = None if anchor else self.root
        for step in steps:
            if isinstance(value, list):
                value = value[int(step)] if re.fullmatch("[0-9]{1,9}", step) and int(step) < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        if value is None:
            raise self.fault(f'the $ref "{reference}" points to nothing')
        return Node(self.root, value, tuple(steps))

    def followed(self) -> "Node":
        node = self
        for _ in range(_MAX_HOPS):
            if not node.is_reference:
                return node
            node = node.target()
        raise self.fault(f"its $ref leads in a circle, or through more than {_MAX_HOPS} others")


def safe_name(wanted: str, taken: Container[str], fallback: str) -> str:
    """A name that a manifest, a URL and every model provider accept, and that is not yet taken."""
    base = re.sub(r"[^A-Za-z0-9_-]+", "_", wanted[:200]).lstrip("_-").rstrip("_")
    base = base if base[:1].isalpha() else f"{fallback}_{base}".rstrip("_")
    name, number = base[:50], 1
    while name in taken:
        number += 1
        name = f"{base[:44]}_{number}"
    return name
