"""Messages that ask for nothing, and so are neither a whole request nor a question left unanswered."""

import re

_GREETING = r"hi|hello|hey|hiya|howdy|yo|greetings|good (?:morning|afternoon|evening|day)|how are you(?: doing| today)?"
_THANKS = (
    r"thanks?|thank you|thx|ty|cheers|much appreciated|(?:i )?appreciate it|bye|goodbye|see you|take care|good ?night"
    r"|(?:have an? \w+|enjoy (?:your|the)) (?:day|one|evening|night|week|weekend)"
    r"|(?:you(?:'?ve| have) been|you(?:'re| are| were)|that(?:'?s| is| was)) (?:(?:very|really|so|most|a|a big) )?"
    r"(?:helpful|help|great)"
)
_FILLER = (
    r"(?:i'?m )?all set|there|all|again|so much|very much|a lot|for (?:your|the) help|for now|ok|okay|yes|yeah|yep"
    r"|no(?: problem| worries)?|nope|sure|please|great|good(?: to know)?|perfect|cool|nice|fine|alright|got it|i see"
    r"|that(?:'?s| is) (?:all|it|fine|good)|that (?:helps|works)|never ?mind|nothing(?: else)?|and|um+|hm+|o+h+|a+h+"
    r"|wow|lol|(?:ha)+|right|anyway|you too|awesome|brilliant|excellent|wonderful|lovely|amazing|fantastic|many"
    r"|(?:very )?helpful|understood|noted|sounds (?:good|great)|makes sense|will do|fair enough"
)
_WHOLE = re.compile(rf"(?:\b(?:{_GREETING}|{_THANKS}|{_FILLER})\b|[\W_])*+")
_LONGEST = 120


def is_small_talk(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_WHOLE.fullmatch(text.lower().replace("\u2019", "'")))


def is_greeting(text: str) -> bool:
    return is_small_talk(text) and bool(re.search(rf"\b(?:{_GREETING})\b", text, re.IGNORECASE))


def is_thanks(text: str) -> bool:
    return is_small_talk(text) and bool(re.search(rf"\b(?:{_THANKS})\b", text, re.IGNORECASE))
