"""The arguments that are plainly in a message. Whatever is in doubt is left for a form."""

import re
from collections import Counter

from constal.adapters.local import mentions
from constal.lib import schemas
from constal.sdk.values import Json

_REASON = re.compile(r"\b(?:because(?! of\b)|(?=because of\b)|reason is\b|reason:)\s*(.*?)(?:[.!?](?:\s|$)|\n|$)", re.I)


def extract(message: str, schema: Json) -> Json:
    fields = properties(schema)
    words = mentions.split(message)
    reason = _REASON.search(message)
    aside = range(len(message[: reason.start(1)].split()), len(message[: reason.end(1)].split())) if reason else ()
    found = {name: mentions.find(words, name, field) for name, field in fields.items()}
    claims = Counter(at for places in found.values() for at in places)
    taken: Json = {}
    for name, field in fields.items():
        places = found[name]
        # A figure in the reason describes the problem: "because the $80 fee is wrong" does not ask for $80.
        explains = "x-currency" in field and all(at in aside for at in places)
        if len(set(places.values())) == 1 and all(claims[at] == 1 for at in places) and not explains:
            taken[name] = next(iter(places.values()))
        elif reason and _is_reason(name, field):
            taken[name] = reason[1].strip() or None
    return {name: value for name, value in taken.items() if value is not None and _accepts(schema, name, value)}


def missing(schema: Json, given: Json) -> list[str]:
    """The labels of the required arguments that were not given."""
    fields = properties(schema)
    return [label(name, fields.get(name, {})) for name in schema.get("required", ()) if name not in given]


def properties(schema: Json) -> dict[str, Json]:
    fields: dict[str, Json] = schemas.flattened(schema)["properties"]
    return fields


def label(name: str, field: Json) -> str:
    return str(field.get("title") or name.replace("_", " "))


def _is_reason(name: str, field: Json) -> bool:
    return field.get("type") == "string" and "reason" in re.split(r"[\W_]", f"{name} {field.get('title', '')}".lower())


def _accepts(schema: Json, name: str, value: object) -> bool:
    alone: Json = {key: schema[key] for key in ("properties", "$defs") if key in schema}
    return schemas.fault(alone, {name: value}) is None
