"""A session's one ordered stream. Appending needs the session's lock."""

from dataclasses import dataclass
from datetime import datetime

from constal.sdk.values import Json
from runs import live, store, summaries
from runs.models import LedgerEntry
from runs.sessions import OpenSession
from runs.summaries import place as place

Audience = LedgerEntry.Audience


@dataclass(frozen=True)
class Entry:
    seq: int
    kind: str
    at: datetime
    data: Json


def append(
    session: OpenSession, kind: str, data: Json, audience: str = Audience.CUSTOMER.value, event: str | None = None
) -> int:
    seq = store.next_position(session.id)
    store.insert_entry(session.tenant, session.id, seq, kind, audience, event, session.key.seal(data, place(seq)))
    if session.conversation:
        live.session_changed(session.id, seq)
        if seq % summaries.EVERY == 0:
            append(session, "summary", summaries.fold(session, seq), Audience.AGENT)
    return seq


def notify(session: OpenSession, text: str) -> None:
    """Tell the customer something in the runtime's own words, whoever holds the conversation."""
    if session.conversation:
        append(session, "notice", {"text": text})


def read(session: OpenSession, audience: str, after: int = 0, limit: int = 200) -> list[Entry]:
    """The entries past a position that an audience may see, oldest first."""
    visible = Audience.values[: Audience.values.index(audience) + 1]
    rows = LedgerEntry.of(session.tenant).filter(session_id=session.id, seq__gt=after, audience__in=visible)
    return [
        Entry(seq, kind, at, session.key.open(sealed, place(seq)))
        for seq, kind, at, sealed in rows.order_by("seq").values_list("seq", "kind", "at", "sealed")[:limit]
    ]
