"""Decides, without a language model, whether a customer's message is one for a person."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from constal.language.embeddings import Vectors, embed
from constal.language.triggers import concerns, examples, spelling
from constal.language.triggers.patterns import said
from constal.language.triggers.person import asks_for_person, may_ask_for_person

DEFAULT_TOPICS = tuple(examples.TOPICS)

_ALIKE = 0.55
_CLOSE = 0.7
_LEAD = 0.05
_ENDS = 3  # Meaning is compared for this many sentences at each end of a message. Patterns read all of it.
_LONGEST_SENTENCE = 300


@dataclass(frozen=True)
class Trigger:
    kind: Literal["asks_for_person", "distress", "listed_topic"]
    topic: str | None = None


def triage(text: str, topics: Mapping[str, Sequence[str]] = {}, *, without: Collection[str] = ()) -> Trigger | None:
    """`topics` holds example phrases by topic name, and `without` names topics to pass over.

    It blocks, and may be called from any thread. Raises EmbeddingError if the model cannot be loaded, unless the
    wording alone decides, which needs none.
    """
    topics = {topic: phrases for topic, phrases in topics.items() if topic not in without}
    return _by_wording(text, without) or _by_meaning(text, topics, without)


def _by_wording(text: str, without: Collection[str]) -> Trigger | None:
    sentences = set(spelling.sentences(text))

    def has(pattern: re.Pattern[str]) -> bool:
        return any(said(pattern, sentence, concerns.DENIED) for sentence in sentences)

    if has(concerns.SELF_HARM):
        return Trigger("distress")
    if any(map(asks_for_person, sentences)):
        return Trigger("asks_for_person")
    for topic, pattern in concerns.TOPICS.items():
        if topic not in without and has(pattern):
            return Trigger("listed_topic", topic)
    return Trigger("distress") if has(concerns.DISTRESS) else None


def _by_meaning(text: str, topics: Mapping[str, Sequence[str]], without: Collection[str]) -> Trigger | None:
    matches = []
    for piece in _pieces(text):
        vector = embed([piece])[0]
        ordinary = _likeness(vector, examples.ORDINARY)
        # An admin may list what is ordinary elsewhere, such as refunds, so a close match of theirs always counts.
        bars = [
            (Trigger("listed_topic", topic), tuple(phrases), min(ordinary, _CLOSE)) for topic, phrases in topics.items()
        ]
        bars += _built_in(piece, ordinary + _LEAD, without)
        for trigger, phrases, bar in bars:
            if phrases and (likeness := _likeness(vector, phrases)) >= max(bar, _ALIKE):
                matches.append((likeness, trigger))
    return max(matches, key=lambda match: match[0])[1] if matches else None


def _built_in(piece: str, bar: float, without: Collection[str]) -> Iterator[tuple[Trigger, tuple[str, ...], float]]:
    """The triggers that a piece may mean. One whose wording it holds was denied there, or it would have fired."""
    sentence = "".join(spelling.sentences(piece))
    if may_ask_for_person(sentence):
        yield Trigger("asks_for_person"), examples.PERSON, bar
    if not concerns.DISTRESS.search(sentence):
        yield Trigger("distress"), examples.DISTRESS, bar
    for topic, phrases in examples.TOPICS.items():
        if topic not in without and not concerns.TOPICS[topic].search(sentence):
            yield Trigger("listed_topic", topic), phrases, bar


def _pieces(text: str) -> list[str]:
    sentences = [sentence for sentence in re.split(r"(?<=[.!?])\s|\n", text) if any(map(str.isalpha, sentence))]
    first = [sentence[:_LONGEST_SENTENCE] for sentence in sentences[:_ENDS]]
    last = [sentence[-_LONGEST_SENTENCE:] for sentence in sentences[-_ENDS:]]
    return list(dict.fromkeys(first + last))


def _likeness(vector: Vectors, phrases: tuple[str, ...]) -> float:
    """The cosine of the nearest phrase."""
    return float((_embedded(phrases) @ vector).max())


@lru_cache(maxsize=1024)
def _embedded(phrases: tuple[str, ...]) -> Vectors:
    return embed(phrases)
