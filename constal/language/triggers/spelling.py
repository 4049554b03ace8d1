"""Puts a message into the one spelling that the patterns are written for."""

import re
import unicodedata
from string import ascii_lowercase

# A slip of one key in these words is mended.
_MENDED = """
    talk talking speak speaking chat chatting contact contacting reach connect transfer escalate redirect with want
    need human humans person agent agents operator representative advisor manager supervisor assistant someone somebody
    anyone anybody employee customer service support live real actual please lawyer attorney solicitor account delete
    suicide suicidal myself furious
"""
# Words in their own right that are one key away from those.
_REAL = """
    walk tall tank task tale tack talc balk stalk talks walking taking tanking tacking stalking peak sneak steak spear
    speck speaks peaking sneaking that what hat cat coat chap char chant chart cheat chats chai cheating charting
    contract contracting contacts each teach beach peach react roach breach preach connects transfers escalated
    escalates redirects wish witch width wit pith wants went wait wand ant cant wont wart watt needs needy feed seed
    weed deed heed reed nerd humane persons persona parson arent operators representatives advisors advisory managers
    manage managed manages manger supervisors supervisory assistants employees employer employed customers services
    serviced supports love like life line give five dive hive lie lime alive olive lived lives liver read deal meal
    seal heal teal rear reel ream reap realm regal renal factual lease pleased pleases pleas lawyers attorneys
    solicitors accounts deleted deletes deplete curious
"""
_SHORTHAND = {
    "u": "you", "ur": "your", "r": "are", "ya": "you", "pls": "please", "plz": "please", "wanna": "want to",
    "gonna": "going to", "gotta": "got to", "gimme": "give me", "lemme": "let me", "sum1": "someone",
    "some1": "someone", "any1": "anyone", "ppl": "people", "adviser": "advisor", "acct": "account", "w": "with",
    "cannot": "cant", "spk": "speak", "ot": "to", "too": "to", "wit": "with", "hooman": "human",
}  # fmt: skip
_JOINED = f"{_MENDED} i a an the to me my can could how do get put help your you u of for direct"


def _slips(word: str) -> set[str]:
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    return {
        *(head + tail[1:] for head, tail in cuts),
        *(head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts),
        *(head + letter + tail[skip:] for head, tail in cuts for letter in ascii_lowercase for skip in (0, 1)),
    }


def _corrections() -> dict[str, str]:
    slips = {slip: word for word in reversed(_MENDED.split()) for slip in _slips(word)}
    joined = {first + second: f"{first} {second}" for first in _JOINED.split() for second in _JOINED.split()}
    kept = {*_JOINED.split(), *_REAL.split(), "ado", "ai", "theme", "tome", "mean", "forget", "ami", "ana"}
    return {typed: meant for typed, meant in (slips | joined).items() if typed not in kept} | _SHORTHAND


_CORRECTIONS = _corrections()
_TOKEN = re.compile(r"(?P<word>[^\W_]+(?:\*+[^\W_]+)?)|(?P<stop>[.!?;\n])|[,:()\u2013\u2014]| - ")
_APOSTROPHE = re.compile("['`\u2018\u2019\u00b4\u200b-\u200d\u00ad]")
_HELD_KEY = re.compile(r"([a-z])\1{2,}")


def sentences(text: str) -> list[str]:
    """Lower-case words with a space on each side and no apostrophes. A pause within a sentence is the word ","."""
    plain = unicodedata.normalize("NFKC", _APOSTROPHE.sub("", text)).casefold()
    found: list[list[str]] = [[]]
    for token in _TOKEN.finditer(plain):
        if token["stop"]:
            found.append([])
        elif token["word"]:
            word = _HELD_KEY.sub(r"\1", token["word"])
            found[-1].append(_CORRECTIONS.get(word, word))
        elif found[-1][-1:] != [","]:
            found[-1].append(",")
    return [f" {' '.join(words)} " for words in found if words]
