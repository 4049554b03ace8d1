"""Spots a sentence that says something has been done, which only a receipt may tell a customer."""

import re

_ADVERBS = r"(?:(?:just|now|already|also|all|both|successfully|fully|partially|officially) ){0,3}"
_STAFF = r"(?:human|person|agent|colleague|specialist|team|staff|someone|representative|manager|support|advisor)"
_TO_STAFF = rf"(?:\S+ ){{0,5}}?(?:to|with) (?:\S+ ){{0,4}}?{_STAFF}"
_WE = rf"\b(?:(?:i|we|our team)(?:'ve| have| has)?|(?:i|we)(?:'ve| have)? (?:\S+ ){{1,12}}?and) {_ADVERBS}"
_WE_ARE = rf"\b(?:i'm|i am|we're|we are) {_ADVERBS}"
_PERFECT = rf"(?:\b(?:has|have)|'s|'ve) {_ADVERBS}been {_ADVERBS}|\bwas {_ADVERBS}|\bwere {_ADVERBS}"
_SUBJECT = "(?:your|that|this|it|you|everything|the|order|booking)"
# "Orders are cancelled within a day" is a policy; "your order is cancelled" is a claim.
_STATE = rf"(?:\b{_SUBJECT}\b[^,;]{{0,60}}?(?: is| are|'s|'re)(?: being)? {_ADVERBS})"
_HABIT = r"(?! (?:within|automatically|only|when|if|once|after|unless|at no|free|in advance|online)\b)"


def _forms(done: str, doing: str, thing: str, made: str, rest: str = "") -> re.Pattern[str]:
    """`done` and `doing` are the verb itself. The same is said by a `thing` that was `made`."""
    passive = f"(?:{_PERFECT})(?:{{0}})\\b|{_STATE}(?:{{0}})\\b{_HABIT}"
    return re.compile(
        "|".join(
            [
                rf"(?:{_WE}|^(?:done\W{{1,3}})?{_ADVERBS})(?:{done})\b(?! (?:orders|items|calls|amounts)\b){rest}",
                rf"(?:{_WE_ARE}|^(?=\w+ (?:you|it)\b))(?:{doing})\b{rest}",
                f"(?:{passive.replace('{0}', done)}){rest}",
                rf"^(?:\S+ ){{1,2}}{_ADVERBS}(?:{done})(?: successfully)?\W{{0,3}}$" + ("(?!)" if rest else ""),
                rf"{_WE}(?:{made}) (?:\S+ ){{0,4}}?(?:{thing})\b(?! (?:policy|form|link|options|instructions|details))",
                rf"\b(?:{thing})\b[^;:]{{0,80}}?(?:{_PERFECT})(?:{made})\b",
                rf"\byour (?:\S+ ){{0,2}}?(?:{thing})\b[^;:]{{0,60}}? is {_ADVERBS}(?:{made})\b{_HABIT}",
                rf"^(?:{thing}) (?:\S+ )?(?:{made})\b",
            ]
        )
    )


_CLAIMS = {
    "refund": _forms(
        "refunded|reimbursed|credited",
        "refunding",
        "refund|reimbursement|money back",
        "issued|processed|sent|initiated|approved|completed?|given|made|put through|on its way",
    ),
    "cancel": _forms("cancell?ed", "cancell?ing", "cancell?ation", "processed|confirmed|completed?|put through"),
    "book": _forms(
        "(?:re)?booked|reserved",
        "booking|reserving",
        "booking|reservation|appointment|call|callback|slot",
        "(?:re)?scheduled|arranged|confirmed|set up|all set|made",
    ),
    "file": _forms(
        "filed", "filing", "ticket|case|complaint|claim|report", "created|opened|raised|logged|submitted|lodged"
    ),
    "transfer": _forms(
        "transferred|escalated|connected|passed|handed|forwarded|put you through",
        "transferring|escalating|connecting|passing|handing|forwarding|putting you through",
        "(?!)",
        "(?!)",
        rf"(?: {_TO_STAFF}|(?<=escalated)|(?<=escalating)|(?<=through)"
        r"|(?<=ring|rred|ting) you\b|(?<=been transferred)\W?$)",
    ),
}
# Nothing follows a reply, so a transfer that it promises outright is one that is never made.
_PROMISED_TRANSFER = re.compile(
    rf"^(?:(?:\S+ ){{0,3}}?\S+, )?(?:let me|i'll|i will|(?:i'm|i am) going to) (?:now |just |go ahead and )?"
    rf"(?:(?:transfer|connect|pass|hand|forward|escalate) {_TO_STAFF}|transfer you\b|put you through)"
)
_CLAUSE = re.compile(
    r"[;\u2014]|:(?!\d)| - |[.!](?:\s|$)|,? (?=but |so |(?:and )?(?:would|shall|is there|do you|can i|anything) )"
)
_UNREAL = re.compile(
    r"\b(?:if|once|when|whenever|after|until|unless|before|whether|in case|provided|as soon as|no|nothing|none|neither"
    r"|not|never|cannot|\w+n't|would|could|should|might|may|must|any|you (?:said|say|mentioned)"
    r"|(?:slot|time) is (?:already|fully))\b"
)
_QUESTION = re.compile(r"\W{0,4}(?:(?:has|have|was|were|is|are|did|do|does|would|shall|should|can|could|which|what)\b)")
_RELATIVE = re.compile(r"\b(?:orders|items|calls|bookings|purchases|payments|an? \w+) (?:that|which)\b")
_COURTESY = re.compile(
    r"^\W{0,4}(?:no (?:problem|worries)|not (?:a problem|to worry)|don't worry|(?:after|as) \w+ing[^,]{0,60})\b"
)
_CONDITION = re.compile(r"\b(?:if|unless|only when|provided)\b")


def claims_action(sentence: str) -> str | None:
    """The stem "refund", "cancel", "book", "file" or "transfer". None for an offer, question, condition or policy."""
    plain = " ".join(re.sub(r"[*`]|\[\d+\]", "", sentence).replace("\u2019", "'").lower().split())
    for clause in _CLAUSE.split(plain):
        clause = _COURTESY.sub("", clause).strip(" ,-")
        if _QUESTION.match(clause) or (clause.endswith("?") and "," not in clause):
            continue
        for stem, pattern in (*_CLAIMS.items(), ("transfer", _PROMISED_TRANSFER)):
            found = pattern.search(clause)
            if found and _is_asserted(clause[: found.end()], clause[found.end() :]):
                return stem
    return None


def _is_asserted(claim: str, rest: str) -> bool:
    same_phrase = re.split(",| and ", rest, maxsplit=1)[0]
    return not (_UNREAL.search(claim) or _RELATIVE.search(claim) or _CONDITION.search(same_phrase))
