"""The promises, each judged from the service's record, the stored state and what callers were told."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.chaos.errands import Told, Visit


@dataclass
class Stored:
    outputs: dict[str, list] = field(default_factory=lambda: defaultdict(list))
    """The output of each completed run, by its errand."""
    entries: Counter = field(default_factory=Counter)
    """Ledger entries, counted by kind (for a message, its role) and reference."""
    effects: list[tuple[str, str]] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)


@dataclass
class Evidence:
    visits: list[Visit]
    told: Told
    applied: dict[str, list[int]]
    stored: Stored

    def errands(self):
        return ((visit, errand) for visit in self.visits for errand in visit.errands)

    def traces(self, visit, errand):
        """How many there are of each thing that an event leaves exactly one of."""
        kinds = ("fact", "customer", "assistant") if visit.conversation else ("fact",)
        counts = {kind: self.stored.entries[kind, errand.ref] for kind in kinds}
        return counts | {"completed run": len(self.stored.outputs[errand.ref])}

    def reports(self):
        """What runs told their callers: each write's id, or None for a failure."""
        outputs = (output for outputs in self.stored.outputs.values() for output in outputs)
        return [report for output in outputs for report in output["written"].items()]


def event_lost(evidence):
    for visit, errand in evidence.errands():
        if errand.ref in evidence.told.acknowledged and 0 in (traces := evidence.traces(visit, errand)).values():
            yield f"{errand.ref}: {traces}"


def event_run_twice(evidence):
    for visit, errand in evidence.errands():
        if max((traces := evidence.traces(visit, errand)).values()) > 1:
            yield f"{errand.ref}: {traces}"


def write_applied_twice(evidence):
    return (ref for ref, ids in evidence.applied.items() if len(ids) > 1)


def declined_write_applied(evidence):
    declined = (ref for _, errand in evidence.errands() if errand.declined for ref in errand.writes)
    return (ref for ref in declined if evidence.applied.get(ref))


def success_not_in_record(evidence):
    applied, stored = evidence.applied, evidence.stored
    yield from (f"{ref}: output" for ref, given in evidence.reports() if given and given not in applied.get(ref, ()))
    yield from (f"{ref}: effect" for ref, status in stored.effects if status == "done" and not applied.get(ref))
    yield from (f"{ref}: receipt" for kind, ref in stored.entries if kind == "receipt" and not applied.get(ref))


def failure_in_record(evidence):
    applied = evidence.applied
    yield from (f"{ref}: output" for ref, given in evidence.reports() if given is None and applied.get(ref))
    yield from (f"{ref}: effect" for ref, status in evidence.stored.effects if status == "failed" and applied.get(ref))


def write_without_one_receipt(evidence):
    return (ref for ref, ids in evidence.applied.items() if ids and evidence.stored.entries["receipt", ref] != 1)


def left_unfinished(evidence):
    return evidence.stored.unfinished


def race_disagrees(evidence):
    for _, errand in evidence.errands():
        accepted = [rival for rival, taken in evidence.told.answers.get(errand.ref, {}).items() if taken]
        for output in evidence.stored.outputs[errand.ref]:
            if (accepted or [None]) != [output["winner"]]:
                yield f"{errand.ref}: {accepted} accepted, but the run saw {output['winner']}"


CHECKS = (
    event_lost,
    event_run_twice,
    write_applied_twice,
    declined_write_applied,
    success_not_in_record,
    failure_in_record,
    write_without_one_receipt,
    left_unfinished,
    race_disagrees,
)


def violations(evidence):
    return {check.__name__: found for check in CHECKS if (found := list(check(evidence)))}
