"""`constal route` and `constal triage`."""

from argparse import Namespace

from constal.cli import lines
from constal.language.example_files import LARGEST_FILE, read_examples
from constal.language.routing import Router
from constal.language.triage import triage as find_trigger
from constal.lib.errors import Invalid
from constal.sdk.values import Json


def route(options: Namespace) -> None:
    try:
        with options.examples.open("rb") as file:
            router = Router(read_examples(file.read(LARGEST_FILE + 1)))
    except OSError as error:
        raise Invalid(f"Cannot read {options.examples}: {error.strerror}.") from None
    except Invalid as error:
        raise Invalid(f"{options.examples}: {error}") from None
    lines.answer(
        options,
        lambda request: {"destination": router.route(request["text"])},
        "text",
        lambda answer: answer["destination"] or "No destination fits.",
    )


def triage(options: Namespace) -> None:
    lines.answer(options, _trigger, "text", _describe)


def _trigger(request: Json) -> Json:
    found = find_trigger(request["text"])
    if found is None:
        return {"trigger": None}
    return {"trigger": found.kind, "topic": found.topic} if found.topic else {"trigger": found.kind}


def _describe(answer: Json) -> str:
    return ": ".join(answer.values()) if answer["trigger"] else "No trigger."
