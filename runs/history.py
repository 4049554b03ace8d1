"""The bounded view of a ledger that an agent gets."""

from typing import NotRequired, TypedDict

from constal.lib import canonical
from constal.sdk.values import History, Json, Message
from runs import ledger, store, summaries
from runs.models import Wait
from runs.sessions import OpenSession

_SPOKEN = ("message", "notice", "receipt", "handoff")
_FACTS = ("fact", "receipt", "closed")
KINDS = {"history": (*_SPOKEN, "fact", "closed"), "messages": _SPOKEN, "facts": _FACTS}
_BYTES_PER_TOKEN = 4
_LAST_POSITION = 2**31 - 1


class View(TypedDict):
    name: str
    entries: int
    tokens: int
    answering: int | None
    """The position of the message being answered. It and the customer's later ones have runs of their own."""
    position: NotRequired[int]
    pending: NotRequired[list[str]]


def read(session: OpenSession, view: View) -> History:
    """Without a position, the present. `History.view` then gives the same history at any later time."""
    rows = store.latest_entries(
        session.id, KINDS[view["name"]], view.get("position", _LAST_POSITION), view["entries"] + 1
    )
    room = view["tokens"] * _BYTES_PER_TOKEN
    kept: list[tuple[str, Json]] = []
    cut: list[int] = []
    sizes: list[int] = []
    for index, (seq, kind, sealed) in enumerate(rows):
        data = session.key.open(sealed, ledger.place(seq))
        if kind == "message" and data["role"] == "customer" and seq >= (view["answering"] or _LAST_POSITION):
            continue
        size = len(canonical.encode(data)) if kind in _FACTS else len(data["text"].encode(errors="replace"))
        if size > view["tokens"] * _BYTES_PER_TOKEN:
            cut.append(seq)
        elif size > room or index == view["entries"]:
            cut.append(seq)
            break
        else:
            room -= size
            sizes.append(size)
            kept.append((kind, data))
    summary = summaries.latest(session, rows[0][0]) if cut and view["name"] == "history" else ""
    if len(summary) > view["tokens"] * _BYTES_PER_TOKEN / 2:
        summary = ""
    while len(summary) > room:
        room += sizes.pop()
        kept.pop()
    kept.reverse()
    pending = view["pending"] if "pending" in view else open_tasks(session)
    return History(
        messages=tuple(
            Message(data.get("role", "notice"), data["text"])
            for kind, data in kept
            if kind in _SPOKEN and view["name"] != "facts"
        ),
        facts=tuple(data for kind, data in kept if kind in _FACTS and view["name"] != "messages"),
        pending=tuple(pending),
        summary=summary,
        cut=bool(cut),
        view={**view, "position": rows[0][0] if rows else 0, "pending": pending, "cut": cut},
    )


def open_tasks(session: OpenSession) -> list[str]:
    if not session.conversation:
        return []
    waits = (
        Wait.of(session.tenant).filter(session_id=session.id, status="open", audience="customer").order_by("created_at")
    )
    return [_task(session.key.open(sealed, wait)) for wait, sealed in waits.values_list("id", "sealed_question")[:10]]


def _task(shown: Json) -> str:
    known = ", ".join(f"{row['label']}: {row['value']}" for row in shown["fields"])
    return summaries.clipped(f"{shown['title']} ({known})" if known else shown["title"], 300)
