"""The shop's own SQLite file: its tables, its first orders and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

_TABLES = (
    """orders (
        id TEXT PRIMARY KEY, customer TEXT NOT NULL, status TEXT NOT NULL, summary TEXT NOT NULL,
        cents INTEGER NOT NULL, placed TEXT NOT NULL)""",
    """refunds (
        number INTEGER PRIMARY KEY, customer TEXT NOT NULL, order_id TEXT NOT NULL,
        cents INTEGER NOT NULL CHECK (cents > 0), reason TEXT NOT NULL, key TEXT UNIQUE)""",
    "tickets (number INTEGER PRIMARY KEY, customer TEXT NOT NULL, subject TEXT NOT NULL, details TEXT NOT NULL)",
    "calls (number INTEGER PRIMARY KEY, customer TEXT NOT NULL, starts_at TEXT NOT NULL UNIQUE, topic TEXT NOT NULL)",
    "answers (kind TEXT, key TEXT, request TEXT NOT NULL, response TEXT NOT NULL, PRIMARY KEY (kind, key))",
)

# The last column is the order's age in days.
_ORDERS = (
    ("A-1001", "maya", "delivered", "Ridgeline tent, Firefly lantern, Kindling stove", 64200, 12),
    ("A-1002", "maya", "shipped", "Ember sleeping bag", 28900, 2),
    ("A-1003", "maya", "processing", "Kindling stove", 8900, 0),
    ("A-1004", "tomas", "delivered", "Ridgeline tent, Ember sleeping bag", 77800, 9),
    ("A-1005", "tomas", "shipped", "Two Firefly lanterns", 12800, 3),
    ("A-1006", "priya", "delivered", "Two Ember sleeping bags, Firefly lantern", 64200, 16),
    ("A-1007", "priya", "processing", "Ridgeline tent", 48900, 1),
    ("A-1008", "priya", "cancelled", "Kindling stove", 8900, 20),
)


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Takes the write lock at once, so that a check and the write it guards see the same data."""
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


def prepare(path: Path) -> None:
    """Create and seed whatever is missing, and leave the rest as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    today = datetime.now(UTC).date()
    with transaction(path) as db:
        for table in _TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        orders = [(*order, str(today - timedelta(days=age))) for *order, age in _ORDERS]
        db.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, ?, ?, ?)", orders)
