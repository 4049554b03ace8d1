"""Reading everything that a claimed run needs, in the transaction that claims it."""

from dataclasses import dataclass

from cryptography.exceptions import InvalidTag

from constal.catalog import pinned, stops
from constal.catalog.pinned import Pinned
from constal.lib.sealing import Sealed
from constal.tenants.models import tenant_key
from runs import queues, store
from runs.models import JournalEntry

Rows = list[tuple[int, str, Sealed]]


@dataclass(frozen=True)
class Standing:
    pinned: Pinned
    current: Pinned | None
    """The deployment's active revision, unless it has been removed."""
    stops: stops.Stops


@dataclass(frozen=True)
class Claim:
    """Still sealed, so that one run which cannot be opened does not fail the batch."""

    run: store.RunRow
    session: store.SessionRow
    standing: Standing | Exception
    journal: Rows
    earlier_tries: list[tuple[str, int, str, Sealed]]


def claim(scope: queues.Scope, room: int) -> list[Claim]:
    runs = queues.claim(scope, room)
    if not runs:
        return []
    sessions = {row.id: row for row in store.read_sessions([run.session for run in runs])}
    deployments = {deployment: _standing(deployment) for deployment in {run.deployment for run in runs}}
    return [
        Claim(
            run,
            sessions[run.session],
            deployments[run.deployment],
            store.read_journal(run.id, run.checkpoint) if run.epoch > 1 else [],
            _earlier_tries(run) if run.origin != run.id else [],
        )
        for run in runs
    ]


def _standing(deployment: int) -> Standing | Exception:
    try:
        revision = pinned.load(deployment)
        tenant_key(revision.tenant)  # The executor's loop needs it, and cannot query.
        named = (revision.tenant, revision.name)
        return Standing(revision, pinned.find_active(*named), stops.of(*named))
    except (ValueError, InvalidTag) as error:
        return error


def _earlier_tries(run: store.RunRow) -> list[tuple[str, int, str, Sealed]]:
    entries = JournalEntry.unscoped.filter(run__session_id=run.session, run__origin=run.origin).exclude(run_id=run.id)
    return list(entries.order_by("run__created_at", "seq").values_list("run_id", "seq", "kind", "sealed"))


def park_unopened(run: store.RunRow) -> None:
    """For a run whose keys or configuration cannot be read, so that not even a reason can be sealed."""
    store.lock_session(run.session)
    if store.fence(run.id, run.epoch, queues.lease_end()) is not None:
        store.set_status(run.id, "parked")
        store.advance_session(run.session)
