from constal.sdk.values import Json
from runs import ledger
from runs.sessions import OpenSession

PAGE = 500
_INTERNAL = ("kind", "effect", "member", "episode")


def events_after(session: OpenSession, after: int) -> tuple[list[Json], bool]:
    """A page of the ledger as its customer sees it, and whether more follows."""
    entries = ledger.read(session, ledger.Audience.CUSTOMER, after, PAGE + 1)
    events = [
        {"seq": entry.seq, "type": entry.kind, "at": entry.at.isoformat()}
        | {name: value for name, value in entry.data.items() if name not in _INTERNAL}
        for entry in entries[:PAGE]
    ]
    return events, len(entries) > PAGE
