"""Whether a message calls for a tool rather than a passage, and for which."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from constal.adapters.local import arguments, mentions, phrases
from constal.adapters.local.phrases import Mood
from constal.language.embeddings import Vectors, embed
from constal.language.keywords import keywords
from constal.sdk.model import FORM_TOOL, Prompt, ToolSpec
from constal.sdk.values import Json, Passage

# Cosine similarities, and what is added to or taken from them.
LEAST_FIT = 0.52
QUESTION_FIT = 0.6
SURE_FIT = 0.8
READINESS = 0.15
OTHER_MOOD = 0.2

Patterns = tuple[tuple[str, str], ...]
"""The pattern of each kind of identifier that the tools take, and a noun for it."""


@dataclass(frozen=True)
class Match:
    tool: ToolSpec
    arguments: Json
    fit: float


@dataclass(frozen=True)
class _Sentence:
    mood: Mood
    personal: bool
    vector: Vectors


def choose(prompt: Prompt) -> Match | None:
    """The tool, offered or locked, that fits the objective well enough and better than the passages do."""
    tools = [tool for tool in (*prompt.tools, *prompt.locked) if tool.name != FORM_TOOL]
    patterns = _patterns(tools)
    gists = [gist for sentence in phrases.sentences(prompt.objective) for gist in phrases.gists(sentence)]
    sentences = _read(gists, patterns) if tools else []
    identified = any(mentions.identifiers(mentions.split(prompt.objective), pattern) for pattern, _ in patterns)
    bars = [_bar(sentence, prompt.passages) for sentence in sentences]
    matches = []
    for tool in tools:
        given = arguments.extract(prompt.objective, tool.parameters)
        readiness = _readiness(tool, given, identified)
        fits = [_fit(sentence, tool, patterns) + readiness for sentence in sentences]
        matches += [Match(tool, given, fit) for fit, bar in zip(fits, bars, strict=True) if fit >= bar]
    return max(matches, key=lambda match: match.fit, default=None)


def _fit(sentence: _Sentence, tool: ToolSpec, patterns: Patterns) -> float:
    """Similarity to the nearest phrase. Mood counts: "How long do renewals take?" does not ask for one."""
    known = _phrases(tool.description, tuple(tool.examples), patterns)
    return max((_similarity(sentence, phrase, tool.writes) for phrase in known), default=0)


def _similarity(sentence: _Sentence, phrase: _Sentence, writes: bool) -> float:
    similarity = float(sentence.vector @ phrase.vector)
    if sentence.mood == phrase.mood:
        return similarity
    if "refusal" in (sentence.mood, phrase.mood):
        return 0
    return similarity - OTHER_MOOD if writes or not sentence.personal else similarity


def _readiness(tool: ToolSpec, given: Json, identified: bool) -> float:
    """Favours a tool that uses the message's identifier, over a lookup that ignores it or would have to ask for one."""
    fields = arguments.properties(tool.parameters)
    if any("pattern" in fields[name] for name in given):
        return READINESS
    return -READINESS if not tool.writes and (identified or arguments.missing(tool.parameters, given)) else 0


def _bar(sentence: _Sentence, passages: tuple[Passage, ...]) -> float:
    """The fit that a tool needs. A general question belongs to the articles, unless it is all but a tool's example."""
    if sentence.mood == "question" and not sentence.personal:
        return SURE_FIT if passages else QUESTION_FIT
    rival = float(np.max(_passage_vectors(passages[0]) @ sentence.vector)) if passages else 0
    return min(SURE_FIT, max(LEAST_FIT, rival))


@lru_cache(maxsize=1024)
def _phrases(description: str, examples: tuple[str, ...], patterns: Patterns) -> list[_Sentence]:
    sentences = [sentence for text in (description, *examples) for sentence in phrases.sentences(text)]
    return _read([phrases.without_topic(sentence) for sentence in sentences], patterns)


@lru_cache(maxsize=1024)
def _passage_vectors(passage: Passage) -> Vectors:
    return embed([passage.text, passage.text.partition("\n")[0]])


def _read(sentences: list[str], patterns: Patterns) -> list[_Sentence]:
    found = []
    for sentence in sentences:
        general, identified = _generalised(sentence, patterns)
        if keywords(general):
            personal = identified or phrases.is_personal(sentence)
            found.append(_Sentence(phrases.mood(sentence), personal, embed([general])[0]))
    return found


def _generalised(sentence: str, patterns: Patterns) -> tuple[str, bool]:
    """Digits sway a similarity, so nouns stand in for identifiers and sums. Also says if it had an identifier."""
    words = mentions.split(sentence)
    nouns = {at: noun for pattern, noun in patterns for at in mentions.identifiers(words, pattern)}
    general: list[str] = []
    for at, word in enumerate(words):
        word = nouns.get(at) or ("money" if mentions.is_money(word) else word)
        if not mentions.has_digit(word) and word not in general[-2:]:
            general.append(word)
    return " ".join(general), bool(nouns)


def _patterns(tools: list[ToolSpec]) -> Patterns:
    nouns = {
        field["pattern"]: re.sub(r" (id|number|code)$", "", arguments.label(name, field).lower())
        for tool in tools
        for name, field in arguments.properties(tool.parameters).items()
        if "pattern" in field
    }
    return tuple(sorted(nouns.items()))
