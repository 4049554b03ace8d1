"""A manifest as TOML."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from constal.catalog.manifest import Manifest
from constal.lib import schemas
from constal.lib.errors import Invalid
from constal.sdk.errors import Denied
from constal.sdk.values import Json

MAX_BYTES = 8 * 1024 * 1024
_FREE_FORM = ("route", "input", "output", "settings")


@contextmanager
def place(name: str) -> Iterator[None]:
    """Name the part of the manifest in which a fault was found."""
    try:
        yield
    except ValidationError as error:
        raise Invalid(f"{name}: {schemas.explain(error)}") from None
    except UnicodeDecodeError:
        raise Invalid(f"{name}: save it as UTF-8") from None
    except RecursionError:
        raise Invalid(f"{name}: it is nested too deeply") from None
    except (ValueError, Denied) as error:
        raise Invalid(f"{name}: {error}") from None


def parse(content: bytes, name: str = "manifest") -> Manifest:
    with place(name):
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MB")
        return Manifest.model_validate(tomllib.loads(content.decode("utf-8-sig")))


def read_manifest(file: Path) -> Manifest:
    try:
        with file.open("rb") as stream:
            return parse(stream.read(MAX_BYTES + 1), file.name)
    except OSError as error:
        raise Invalid(f"{file}: {error.strerror}") from None


def plain(manifest: Manifest) -> Json:
    """As JSON, with only what differs from the defaults."""
    return {"tenant": manifest.tenant} | manifest.model_dump(mode="json", exclude_defaults=True)


def as_toml(manifest: Manifest) -> str:
    data = plain(manifest)
    for resource in data.get("resources", {}).values():
        for holder in (resource, *resource.get("operations", {}).values()):
            # TOML has no null, so a schema that holds one is written as JSON text.
            holder.update({key: json.dumps(holder[key]) for key in _FREE_FORM if _holds_null(holder.get(key, 0))})
    for deployment in data.get("deployments", {}).values():
        bindings = deployment.get("bindings", {})
        # TOML writes plain values before tables, so shortening a later one would change their order.
        for name, spec in list(takewhile(lambda item: item[1].keys() == {"resource"}, bindings.items())):
            bindings[name] = spec["resource"]
    return tomli_w.dumps(data, multiline_strings="\\r" not in json.dumps(data))


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_null, value.values() if isinstance(value, dict) else value))
    return value is None
