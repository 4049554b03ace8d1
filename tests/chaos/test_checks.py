"""Each check notices its fault in evidence that is otherwise sound."""

import pytest

from tests.chaos import checks
from tests.chaos.errands import Errand, Told, Visit


def sound():
    """Write "a" was applied as 7, "b" failed, and rival 0 won the race."""
    stored = checks.Stored(effects=[("a", "done"), ("b", "failed")])
    stored.outputs["e"].append({"winner": "0", "written": {"a": 7, "b": None}})
    stored.entries.update([("fact", "e"), ("customer", "e"), ("assistant", "e"), ("receipt", "a")])
    visit = Visit([Errand("e", {"a": "idempotent", "b": "idempotent"})], conversation=True)
    return checks.Evidence([visit], Told({"e"}, {"e": {"0": True, "1": False}}), {"a": [7]}, stored)


FAULTS = [
    ("event_lost", lambda e: e.stored.outputs.clear()),
    ("event_lost", lambda e: e.stored.entries.pop(("assistant", "e"))),
    ("event_run_twice", lambda e: e.stored.entries.update([("assistant", "e")])),
    ("write_applied_twice", lambda e: e.applied["a"].append(8)),
    ("declined_write_applied", lambda e: setattr(e.visits[0].errands[0], "declined", True)),
    ("success_not_in_record", lambda e: e.applied.update(a=[8])),
    ("success_not_in_record", lambda e: e.stored.effects.append(("b", "done"))),
    ("success_not_in_record", lambda e: e.stored.entries.update([("receipt", "b")])),
    ("failure_in_record", lambda e: e.stored.outputs["e"][0]["written"].update(a=None)),
    ("failure_in_record", lambda e: e.stored.effects.append(("a", "failed"))),
    ("write_without_one_receipt", lambda e: e.applied.update(c=[9])),
    ("left_unfinished", lambda e: e.stored.unfinished.append("run (suspended)")),
    ("race_disagrees", lambda e: e.told.answers["e"].update({"1": True})),
    ("race_disagrees", lambda e: e.told.answers["e"].update({"0": False})),
    ("race_disagrees", lambda e: e.stored.outputs["e"][0].update(winner=None)),
]


@pytest.mark.parametrize(("check", "spoil"), FAULTS)
def test_a_fault_is_found_by_its_check_and_no_other(check, spoil):
    evidence = sound()
    assert checks.violations(evidence) == {}
    spoil(evidence)
    assert list(checks.violations(evidence)) == [check]
