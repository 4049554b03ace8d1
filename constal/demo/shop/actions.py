"""Writes. Each runs inside `database.transaction`, so a refusal changes nothing and frees its key."""

from collections.abc import Callable
from datetime import UTC
from sqlite3 import Connection
from typing import TypeVar

from fastapi import HTTPException
from pydantic import BaseModel

from constal.demo.shop import queries
from constal.demo.shop.config import find_customer
from constal.demo.shop.schemas import Call, NewCall, NewRefund, NewTicket, Refund, Ticket, Write

Record = TypeVar("Record", bound=BaseModel)


def refund(db: Connection, new: NewRefund, key: str | None) -> Refund:
    def write() -> Refund:
        order = queries.order(db, new.order_id, new.customer)
        if order.status != "delivered":
            raise HTTPException(422, "Only a delivered order can be refunded.")
        left = _cents(order.total) - _cents(order.refunded)
        if _cents(new.amount) > left:
            raise HTTPException(422, f"Only ${left / 100:,.2f} is left to refund on this order.")
        db.execute(
            "INSERT INTO refunds (customer, order_id, cents, reason, key) VALUES (?, ?, ?, ?, ?)",
            [new.customer, order.id, _cents(new.amount), new.reason, key],
        )
        return queries.refunds(db, new.customer)[-1]

    return _once(db, key, new, Refund, write)


def file_ticket(db: Connection, new: NewTicket, key: str | None) -> Ticket:
    def write() -> Ticket:
        values = [new.customer, new.subject, new.details]
        db.execute("INSERT INTO tickets (customer, subject, details) VALUES (?, ?, ?)", values)
        return queries.tickets(db, new.customer)[-1]

    return _once(db, key, new, Ticket, write)


def book_call(db: Connection, new: NewCall, key: str | None) -> Call:
    def write() -> Call:
        if not any(slot.starts_at == new.starts_at for slot in queries.free_slots(db)):
            raise HTTPException(422, "That time is not free. Please choose another.")
        values = [new.customer, new.starts_at.astimezone(UTC).isoformat(), new.topic]
        db.execute("INSERT INTO calls (customer, starts_at, topic) VALUES (?, ?, ?)", values)
        return queries.calls(db, new.customer)[-1]

    return _once(db, key, new, Call, write)


def _once(db: Connection, key: str | None, new: Write, kind: type[Record], write: Callable[[], Record]) -> Record:
    """Repeat the answer that this key was given, or write and store the answer in the same transaction."""
    request = new.model_dump_json()
    if earlier := db.execute("SELECT * FROM answers WHERE kind = ? AND key = ?", [kind.__name__, key]).fetchone():
        if earlier["request"] != request:
            raise HTTPException(422, "This Idempotency-Key was already used for a different request.")
        return kind.model_validate_json(earlier["response"])
    if find_customer(new.customer) is None:
        raise HTTPException(422, "There is no such customer.")
    record = write()
    if key is not None:
        db.execute("INSERT INTO answers VALUES (?, ?, ?, ?)", [kind.__name__, key, request, record.model_dump_json()])
    return record


def _cents(dollars: float) -> int:
    return round(dollars * 100)
