"""Checking each sentence of a reply against what the turn retrieved, before the customer can see it."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from constal.language.action_claims import claims_action
from constal.language.grounding import Evidence
from constal.language.mentions import mentions
from constal.language.sentences import Sentences
from constal.sdk.model import Prompt, ToolResult

UNSENT = "unsent_draft"
"""Where a prompt's context tells the model what did not trace. That is no evidence for the next draft."""
_RECEIPTED_AS = {
    "refund": "refund",
    "cancel": "cancel",
    "book": "book|schedul|reserv",
    "file": "file|ticket|case|report",
}
_RECORDED_AS = {
    "refund": "refunded|reimbursed|^refund$",
    "cancel": "cancell?ed",
    "book": "booked|booking|scheduled|reserved|reservation",
    "file": "filed|ticket",
}
"""A record that was only read must say that it happened: "refundable", "can be cancelled" and "guidebook" do not."""
_BLANK = r'[\w "]{0,20}:\W{0,4}(?:0[.0]*|no|none|null|false)? ?(?:[\n,}]|$)'
"""Nor does the label of a field that holds nothing, as in "Refunded: $0.00"."""


class Check:
    """One reply's check. Sentences that pass go on to `show`; after the first that does not, none does."""

    def __init__(self, prompt: Prompt, show: Callable[[str], None] | None = None) -> None:
        self._prompt, self._show = prompt, show
        self._sentences = Sentences()
        self._fed: list[str] = []
        self._faults: list[str] = []

    def feed(self, piece: str) -> None:
        self._fed.append(piece)
        self._judge(self._sentences.feed(piece))

    def faults_in(self, text: str) -> list[str]:
        """What does not trace, in the reply's final text."""
        if not self._fed:
            self.feed(text)
        elif "".join(self._fed) != text:
            return Check(self._prompt).faults_in(text)
        self._judge(self._sentences.close())
        return list(dict.fromkeys(self._faults))

    def _judge(self, sentences: list[str]) -> None:
        for sentence in sentences:
            if mentions(sentence):  # Reading the evidence costs more than the rest of a turn.
                self._faults += self._evidence.faults(sentence)
            if (action := claims_action(sentence)) and not self._on_record(action, sentence):
                self._faults.append(sentence.strip())
            if self._show and not self._faults:
                self._show(sentence)

    @cached_property
    def _results(self) -> list[ToolResult]:
        """The complaint about an invalid call quotes the model's own arguments, so it is no evidence."""
        played = [result for earlier in self._prompt.rounds for result in earlier.results]
        return [result for result in played if result.status not in ("invalid", "unknown")]

    @cached_property
    def _evidence(self) -> Evidence:
        prompt, history = self._prompt, self._prompt.history
        context = {name: value for name, value in prompt.context.items() if name != UNSENT}
        values: list[Any] = [prompt.system, prompt.objective, context, history.summary, *history.pending]
        values += [*history.facts, *(message.text for message in history.messages)]
        values += [part for passage in prompt.passages for part in (passage.title, passage.text, passage.url)]
        values += [part for result in self._results for part in (result.value, result.text)]
        return Evidence([value for value in values if value], len(prompt.passages))

    def _on_record(self, action: str, sentence: str) -> bool:
        """A model may repeat what a receipt or the service's own record says was done, and nothing else."""
        quoted = sentence.partition(" [")[0].strip()
        if any(quoted in passage.text for passage in self._prompt.passages):
            return True
        if action not in _RECEIPTED_AS or not (records := self._records(action)):
            return False
        # One refund on record does not vouch for another.
        amounts = {mention.text for mention in mentions(sentence) if mention.kind == "money" and action == "refund"}
        return not (amounts and amounts & set(Evidence(records, 0).faults(sentence)))

    def _records(self, action: str) -> list[Any]:
        facts, done = self._prompt.history.facts, [result for result in self._results if result.status == "done"]
        receipts: list[Any] = [[fact.get("title"), fact.get("text")] for fact in facts if fact.get("kind") == "receipt"]
        receipts += [[result.value, result.text, result.call.name] for result in done if result.told]
        read: list[Any] = [fact.get("text") for fact in facts if fact.get("kind") == "retrieved"]
        read += [[result.value, result.text] for result in done]
        happened = rf"(?<!\bnot )(?<!\bbe )(?<!\byet )(?<!\bnever )\b(?:{_RECORDED_AS[action]})\b(?!{_BLANK})"
        return [
            record
            for records, pattern in ((receipts, rf"\b(?:{_RECEIPTED_AS[action]})"), (read, happened))
            for record in records
            if any(re.search(pattern, text.lower().replace("_", " ")) for text in _texts(record))
        ]


def _texts(value: Any) -> Iterator[str]:
    """Values only: a field named "refunded" says nothing by being there."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
