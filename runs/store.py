"""The statements on every run's path, in SQL that SQLite and PostgreSQL both accept.

They skip the ORM, which costs more than the query. States are written as literals so that partial indexes apply.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connections

from constal.lib import clock
from constal.lib.sealing import Sealed

_ACTIVE = "SELECT 1 FROM runs_run WHERE session_id = %s AND status IN ('queued', 'running') AND parent_id IS NULL"


def _run(sql: str, *values: Any) -> list[Any]:
    """`{lock}` and `{skip}` stand for row locks, which SQLite's single writer does not need."""
    connection = connections["default"]
    locks = connection.vendor == "postgresql"
    sql = sql.format(lock="FOR NO KEY UPDATE" * locks, skip="FOR NO KEY UPDATE SKIP LOCKED" * locks)
    with connection.cursor() as cursor:
        # Django keeps SQLite's times as naive UTC, and sets PostgreSQL's connections to UTC.
        cursor.execute(sql, [v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in values])
        return cursor.fetchall() if cursor.description else []


def _slots(count: int) -> str:
    return ",".join(["%s"] * count)


def _insert(table: str, **row: object) -> bool:
    sql = f"INSERT INTO {table} ({','.join(row)}) VALUES ({_slots(len(row))}) ON CONFLICT DO NOTHING RETURNING 1"
    return bool(_run(sql, *row.values()))


def insert_session(**row: object) -> bool:
    return _insert("runs_session", **row, created_at=clock.now())


class SessionRow(NamedTuple):
    id: str
    tenant: str
    channel: str | None
    customer: str | None
    customer_key: Sealed | None
    wrapped_key: Sealed
    sealed_principal: Sealed
    held: bool


def read_sessions(sessions: Sequence[str]) -> list[SessionRow]:
    sql = f"""SELECT s.id, s.tenant_id, s.channel_id, s.customer_id, c.wrapped_key, s.wrapped_key, s.sealed_principal,
        s.held FROM runs_session s LEFT JOIN privacy_customer c ON c.id = s.customer_id
        WHERE s.id IN ({_slots(len(sessions))})"""
    return [SessionRow(*row) for row in _run(sql, *sessions)]


def lock_session(session: str) -> bool:
    """Returns whether a person holds it."""
    return bool(_run("SELECT held FROM runs_session WHERE id = %s {lock}", session)[0][0])


def try_lock_session(session: str) -> bool:
    """Returns False at once if somebody else has the lock."""
    return bool(_run("SELECT 1 FROM runs_session WHERE id = %s {skip}", session))


def mark_open(session: str) -> bool:
    """Returns whether it had no open episode."""
    return bool(_run('UPDATE runs_session SET "open" = true WHERE id = %s AND NOT "open" RETURNING 1', session))


def next_position(session: str) -> int:
    return int(_run("UPDATE runs_session SET position = position + 1 WHERE id = %s RETURNING position", session)[0][0])


def insert_entry(
    tenant: str, session: str, seq: int, kind: str, audience: str, event: str | None, sealed: bytes
) -> None:
    sql = f"""INSERT INTO runs_ledgerentry (tenant_id, session_id, seq, kind, audience, event, sealed, at)
        VALUES ({_slots(8)})"""
    _run(sql, tenant, session, seq, kind, audience, event, sealed, clock.now())


def find_event(session: str, event: str) -> int | None:
    found = _run("SELECT seq FROM runs_ledgerentry WHERE session_id = %s AND event = %s", session, event)
    return found[0][0] if found else None


def latest_entries(session: str, kinds: Sequence[str], position: int, limit: int) -> list[tuple[int, str, Sealed]]:
    """What an agent may see, newest first."""
    sql = f"""SELECT seq, kind, sealed FROM runs_ledgerentry WHERE session_id = %s AND seq <= %s
        AND audience <> 'staff' AND kind IN ({_slots(len(kinds))}) ORDER BY seq DESC LIMIT %s"""
    return _run(sql, session, position, *kinds, limit)


def insert_run(**row: object) -> bool:
    now = clock.now()
    return _insert("runs_run", **row, due_at=now, created_at=now)


def advance_session(session: str) -> bool:
    """Queue the session's next run, if none is executing or queued."""
    sql = f"""UPDATE runs_run SET status = 'queued' WHERE id = (SELECT id FROM runs_run WHERE session_id = %s
        AND status = 'behind' ORDER BY due_at LIMIT 1) AND NOT EXISTS ({_ACTIVE}) RETURNING 1"""
    return bool(_run(sql, session, session))


def requeue(run: str, status: str) -> bool:
    """Put a run that has this status back in line. A child does not wait for its session's turn."""
    sql = """UPDATE runs_run SET status = CASE WHEN parent_id IS NULL THEN 'behind' ELSE 'queued' END, due_at = %s
        WHERE id = %s AND status = %s RETURNING 1"""
    return bool(_run(sql, clock.now(), run, status))


def due_queues() -> list[tuple[int, str, str, bool]]:
    """The id, tenant and name of each queue with work, and whether it has limits."""
    sql = """SELECT id, tenant_id, name, concurrency IS NOT NULL OR rate IS NOT NULL FROM catalog_queue q
        WHERE EXISTS (SELECT 1 FROM runs_run WHERE queue_id = q.id AND status = 'queued')"""
    return _run(sql)


def count_in_queue(queue: int, status: str) -> int:
    return int(_run(f"SELECT count(*) FROM runs_run WHERE queue_id = %s AND status = '{status}'", queue)[0][0])


class RunRow(NamedTuple):
    id: str
    session: str
    parent: str | None
    origin: str
    deployment: int
    queue: int
    agent: str
    version: str
    epoch: int
    lapses: int
    checkpoint: int
    sealed_input: Sealed


def claim(queue: int, session: str | None, limit: int, lease: datetime) -> list[RunRow]:
    only, values = ("AND session_id = %s", [session]) if session else ("", [])
    sql = f"""WITH next AS MATERIALIZED (SELECT id FROM runs_run WHERE queue_id = %s AND status = 'queued' {only}
        ORDER BY due_at LIMIT %s {{skip}})
        UPDATE runs_run SET status = 'running', epoch = epoch + 1, due_at = %s WHERE id IN (SELECT id FROM next)
        RETURNING id, session_id, parent_id, origin, deployment_id, queue_id, agent, version, epoch, lapses, checkpoint,
        sealed_input"""
    return [RunRow(*row) for row in _run(sql, queue, *values, limit, lease)]


def requeue_lapsed() -> int:
    """They keep their place at the head of their session, and of the queue."""
    sql = """UPDATE runs_run SET status = 'queued', lapses = lapses + 1, due_at = created_at WHERE id IN
        (SELECT id FROM runs_run WHERE status = 'running' AND due_at <= %s {skip}) RETURNING 1"""
    return len(_run(sql, clock.now()))


def fence(run: str, epoch: int, lease: datetime) -> bool | None:
    """Renew a lease and lock the run. Returns whether it has been asked to pause, or None if the lease is lost."""
    sql = """UPDATE runs_run SET due_at = %s, lapses = 0 WHERE id = %s AND epoch = %s AND status = 'running'
        RETURNING pausing"""
    found = _run(sql, lease, run, epoch)
    return bool(found[0][0]) if found else None


def renew(leases: Sequence[tuple[str, int]], lease: datetime) -> None:
    """A row that is locked is skipped, and renewed next time."""
    held = ",".join(["(%s, %s)"] * len(leases))
    sql = f"""UPDATE runs_run SET due_at = %s WHERE id IN (SELECT id FROM runs_run WHERE status = 'running'
        AND (id, epoch) IN (VALUES {held}) {{skip}})"""
    _run(sql, lease, *(value for pair in leases for value in pair))


def leases(runs: Sequence[str]) -> list[tuple[str, int, bool]]:
    """The id, epoch and pause request of those that are running."""
    return _run(
        f"SELECT id, epoch, pausing FROM runs_run WHERE status = 'running' AND id IN ({_slots(len(runs))})", *runs
    )


def set_status(run: str, status: str, sealed_result: bytes | None = None, *, ended: bool = False) -> None:
    sql = """UPDATE runs_run SET status = %s, sealed_result = %s, ended_at = %s, due_at = created_at, pausing = false
        WHERE id = %s"""
    _run(sql, status, sealed_result, clock.now() if ended else None, run)


def insert_journal(tenant: str, run: str, entries: Sequence[tuple[int, str, bytes, datetime]]) -> None:
    for start in range(0, len(entries), 500):
        some = entries[start : start + 500]
        rows = ",".join([f"({_slots(6)})"] * len(some))
        sql = f"INSERT INTO runs_journalentry (tenant_id, run_id, seq, kind, sealed, at) VALUES {rows}"
        _run(sql, *(value for entry in some for value in (tenant, run, *entry)))


def read_journal(run: str, start: int) -> list[tuple[int, str, Sealed]]:
    return _run(
        "SELECT seq, kind, sealed FROM runs_journalentry WHERE run_id = %s AND seq >= %s ORDER BY seq", run, start
    )


def insert_effect(**row: object) -> bool:
    return _insert("runs_effect", **row, created_at=clock.now())
