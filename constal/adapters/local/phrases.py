"""What embeddings miss in an English sentence: whether it asks about something, asks for it or turns it down."""

import re
from typing import Literal

from constal.language.keywords import keywords

Mood = Literal["question", "request", "refusal"]

MOST_SENTENCES = 6
LONGEST_SENTENCE = 400

_FILLER = re.compile(
    r"(?:(?:hi|hello|hey|there,|good (?:morning|afternoon|evening)|ok|okay|so|and|but|also|well|thanks|thank you"
    r"|please|sorry|actually|quick question)\b[\s,!:-]*)*"
)
_QUESTION = re.compile(
    r"^(?:what|when|where|which|who|why|how)s?\b"
    r"|^(?:do|does|did|is|are|am|was|were|has|have|should|if) "
    r"|^will (?!you\b)|\b(?:polic(?:y|ies)|rules?|explain|questions? (?:about|on))\b"
    r"|\b(?:tell me|know|wondering|wonder) (?:about|how|what|when|where)\b"
)
_REFUSAL = re.compile(
    r"\b(?:don'?t|do not|didn'?t|no longer|never) (?:want|need|ask)|^(?:don'?t|do not|no need|never ?mind|forget)\b"
)
_PERSONAL = re.compile(r"\b(?:my|mine|our|(?:have|did) i|i \w+ed)\b")
_HOW_TO = re.compile(r"\b(?:(?:how|what|where) (?:do|can|should) i|how to|if|polic(?:y|ies))\b")
_FOR_IDENTIFIER = re.compile(r" (?:for|on|with) (?:[a-z]+ ){0,2}[#a-z-]{1,9}\d")
_VERDICT = re.compile(r"(?:yes|yeah|yep|sure|no|nope|(?:i )?(?:confirm|approve|agree)(?:e?d)?|go ahead|do it)\b")


def sentences(message: str) -> list[str]:
    """Lower case, without greetings, and with any "because" clause left out."""
    parts = re.split(r"(?<=[.!?;])\s|\n", message.lower().replace("\u2019", "'"))
    trimmed = (_without_filler(part.strip()[:LONGEST_SENTENCE]) for part in parts)
    kept = [text for part in trimmed if (text := part.partition(" because ")[0].strip(" ,.!?;"))]
    half = MOST_SENTENCES // 2
    return kept if len(kept) <= MOST_SENTENCES else kept[:half] + kept[-half:]


def gists(sentence: str) -> list[str]:
    """The ways to read a request: whole or a clause at a time, with or without the identifier that it ends on."""
    if mood(sentence) == "question":
        return [sentence]
    first, *others = [_without_filler(clause) for clause in re.split(r"[,:] | but | - ", sentence)]
    clauses = [without_topic(clause) for clause in (sentence, first, *others[-2:])]
    return list(dict.fromkeys([*clauses, *(_FOR_IDENTIFIER.split(clause)[0] for clause in clauses)]))


def without_topic(sentence: str) -> str:
    """Whoever wants to "talk to a person about my renewal" wants the person, not a renewal."""
    head = re.split(r" (?:about|regarding|concerning) ", sentence)[0]
    return head if mood(sentence) == "request" and keywords(head) else sentence


def mood(sentence: str) -> Mood:
    if _REFUSAL.search(sentence):
        return "refusal"
    return "question" if _QUESTION.search(sentence) else "request"


def is_personal(sentence: str) -> bool:
    """Whether it is about the customer's own affairs, as "when is my visit" is and "how do I move my visit" is not."""
    return bool(_PERSONAL.search(sentence)) and not _HOW_TO.search(sentence)


def is_verdict(message: str) -> bool:
    """Whether it opens like an answer to a card, and goes on to ask nothing."""
    parts = sentences(message)
    return bool(parts and _VERDICT.match(parts[0])) and "?" not in message


def _without_filler(sentence: str) -> str:
    filler = _FILLER.match(sentence)
    return sentence[filler.end() :] if filler else sentence
