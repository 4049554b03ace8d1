"""Messages that ask for nothing, and so are neither a whole request nor a question left unanswered."""

import re

_GREETING = r"hi|hello|hey|hiya|howdy|yo|greetings|good (?:morning|afternoon|evening|day)|how are you(?: doing| today)?"
_THANKS = r"thanks?|thank you|thx|ty|cheers|much appreciated|bye|goodbye|see you|have a (?:good|nice|great) day"
_FILLER = (
    r"there|all|again|so much|very much|a lot|for (?:your|the) help|ok|okay|yes|yeah|yep|no|nope|sure|please|great|good"
    r"|perfect|cool|nice|fine|alright|got it|i see|that(?:'?s| is) (?:all|it)|that helps|never ?mind"
    r"|nothing|and|um+|hm+"
)
_WHOLE = re.compile(rf"(?:\b(?:{_GREETING}|{_THANKS}|{_FILLER})\b|[\W_])*+")
_LONGEST = 120


def is_small_talk(text: str) -> bool:
    return len(text) <= _LONGEST and bool(_WHOLE.fullmatch(text.lower().replace("\u2019", "'")))


def is_greeting(text: str) -> bool:
    return is_small_talk(text) and bool(re.search(rf"\b(?:{_GREETING})\b", text, re.IGNORECASE))


def is_thanks(text: str) -> bool:
    return is_small_talk(text) and bool(re.search(rf"\b(?:{_THANKS})\b", text, re.IGNORECASE))
