"""`constal redact`."""

from argparse import Namespace

from constal.cli import lines
from constal.privacy.redaction import Redactor
from constal.sdk.values import Json


def redact(options: Namespace) -> None:
    lines.answer(options, _redacted, "text", lambda answer: str(answer["text"]))


def _redacted(request: Json) -> Json:
    redactor = Redactor()
    spans = redactor.spans(request["text"])
    return {"text": redactor.replace(request["text"], spans), "spans": [span._asdict() for span in spans]}
