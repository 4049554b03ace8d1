"""Commands that take their text as an argument and print for a person, or read and write JSON lines."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from constal.lib.errors import Invalid


def add_arguments(parser: ArgumentParser) -> None:
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("text", nargs="?", metavar="TEXT")
    given.add_argument("--jsonl", action="store_true", help="read and write one JSON object a line")


def answer(
    options: Namespace,
    one: Callable[[dict[str, Any]], dict[str, Any]],
    field: str,
    show: Callable[[dict[str, Any]], str],
) -> None:
    """`one` gets an object whose `field` is text. It may raise Invalid about any other field."""
    if not options.jsonl:
        print(show(one({field: options.text})))
        return
    for number, line in enumerate(sys.stdin.buffer, 1):
        if line.strip():
            try:
                print(json.dumps(one(_request(line, field))), flush=True)
            except Invalid as error:
                raise Invalid(f"Line {number}: {error}") from None


def _request(line: bytes, field: str) -> dict[str, Any]:
    try:
        request = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        raise Invalid("This is not JSON in UTF-8.") from None
    if not isinstance(request, dict) or not isinstance(request.get(field), str):
        raise Invalid(f'Expected an object with text in "{field}".')
    return request
