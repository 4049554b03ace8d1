"""Reads, shared by the API and the pages. A filter of None means no filter."""

from datetime import UTC, date, datetime, time, timedelta
from sqlite3 import Connection, Row

from fastapi import HTTPException

from constal.demo.shop.schemas import Call, Order, Refund, Slot, Ticket

_PROGRESS = {
    "processing": "We are packing it, and will email a tracking link when it ships.",
    "shipped": "It has shipped and is due on {arrival}.",
    "delivered": "It was delivered on {arrival}.",
    "cancelled": "It was cancelled, and you were not charged.",
}
_DELIVERY_TIME = timedelta(days=5)
_CALL_HOURS = (10, 13, 16)
_BOOKING_DAYS = 28


def orders(db: Connection, customer: str | None) -> list[Order]:
    rows = db.execute(
        """SELECT *, (SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = orders.id) AS refunded_cents
        FROM orders WHERE customer = coalesce(?, customer) ORDER BY id""",
        [customer],
    )
    return [_order(row) for row in rows]


def order(db: Connection, order_id: str, customer: str | None) -> Order:
    """Another customer's order gets the same answer as one that does not exist."""
    for found in orders(db, customer):
        if found.id == order_id:
            return found
    raise HTTPException(404, "No such order on this account.")


def refunds(db: Connection, customer: str | None, key: str | None = None) -> list[Refund]:
    rows = db.execute(
        """SELECT *, 'R-' || (2000 + number) AS id, cents / 100.0 AS amount FROM refunds
        WHERE customer = coalesce(:customer, customer) AND (:key IS NULL OR key = :key) ORDER BY number""",
        {"customer": customer, "key": key},
    )
    return [Refund(**row) for row in rows]


def tickets(db: Connection, customer: str | None) -> list[Ticket]:
    query = (
        "SELECT *, 'T-' || (3000 + number) AS id FROM tickets WHERE customer = coalesce(?, customer) ORDER BY number"
    )
    return [Ticket(**row) for row in db.execute(query, [customer])]


def calls(db: Connection, customer: str | None) -> list[Call]:
    query = "SELECT *, 'C-' || (4000 + number) AS id FROM calls WHERE customer = coalesce(?, customer) ORDER BY number"
    return [Call(**row) for row in db.execute(query, [customer])]


def free_slots(db: Connection) -> list[Slot]:
    """Weekday times from tomorrow on that nobody has booked, soonest first."""
    taken = {call.starts_at for call in calls(db, None)}
    today = datetime.now(UTC).date()
    days = (today + timedelta(days=ahead) for ahead in range(1, _BOOKING_DAYS + 1))
    times = (datetime.combine(day, time(hour), UTC) for day in days if day.weekday() < 5 for hour in _CALL_HOURS)
    return [Slot(starts_at=start, label=time_label(start)) for start in times if start not in taken]


def day_label(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def time_label(moment: datetime) -> str:
    return f"{day_label(moment)}, {moment:%H:%M} UTC"


def _order(row: Row) -> Order:
    arrival = date.fromisoformat(row["placed"]) + _DELIVERY_TIME
    progress = _PROGRESS[row["status"]].format(arrival=day_label(arrival))
    return Order(**row, total=row["cents"] / 100, refunded=row["refunded_cents"] / 100, progress=progress)
