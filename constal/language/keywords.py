"""The words of an English text that say what it is about."""

import re

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

_WORD = re.compile(r"[^\W_]{2,}")
_CHAT = "yes yeah yep nope ok okay sure please thanks thank hello hi hey bye goodbye could would"
_IGNORED = frozenset([*STOPWORDS_EN_PLUS, *_CHAT.split()])


def keywords(text: str) -> list[str]:
    """Stems in order, without function words and pleasantries."""
    words = [word for word in _WORD.findall(text.lower()) if word not in _IGNORED]
    # A stemmer must not be shared between threads, and one without a cache costs little to make.
    stems: list[str] = Stemmer.Stemmer("english", 0).stemWords(words)
    return stems
