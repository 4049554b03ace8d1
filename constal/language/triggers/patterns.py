"""How patterns over `spelling.sentences` are written. Repeats are bounded, so a search is linear in the text."""

import re


def one_of(choices: str) -> str:
    """Choices are separated by white space, and "_" is a space within one. Each ends with its word's space."""
    return "(?:(?:" + "|".join(choices.split()).replace("_", " ") + ") )"


def words(most: int) -> str:
    """Up to this many words of the same clause."""
    return rf"(?:[^ ,]+ ){{0,{most}}}?"


def compiled(*patterns: str) -> re.Pattern[str]:
    """Any of them, from the start of a word."""
    return re.compile("(?<= )(?:" + "|".join(patterns) + ")")


def said(pattern: re.Pattern[str], sentence: str, unless_after: re.Pattern[str]) -> bool:
    """Whether the pattern occurs anywhere but straight after the other, which ends with `$`."""
    position = 0
    while found := pattern.search(sentence, position):
        if not unless_after.search(sentence, max(0, found.start() - 80), found.start()):
            return True
        position = found.start() + 1
    return False


CURSE = one_of(r"f\*+\w* fu?c?k\w* effing freaking frigging (?:god)?damn(?:ed|it)? bloody stupid")
PAUSE = "(?=, |$)"
