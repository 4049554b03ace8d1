import pytest

from constal.lib.errors import Invalid
from constal.operations.bindings import resolve_for
from constal.privacy.models import Customer
from tests.operations.store import ask, open_store


@pytest.fixture
def h(harness):
    h = open_store(harness)
    entries = [{"customer": "acme", "resource": "store"}, {"customer": "acme", "principal": "ann", "resource": "store"}]
    rules = [{"when": "has(principal.claims.gold)", "resource": "store"}]
    h.deploy(bindings={"store": {"scope": "customer", "entries": entries, "rules": rules}})
    return h


@pytest.mark.parametrize(
    ("caller", "matched"),
    [
        (("acme", "ann", {}), "principal"),
        (("acme", None, {}), "customer"),
        (("new", None, {"gold": True}), "rule 1"),
        (("new", None, {}), None),
        ((None, None, {}), None),
    ],
)
def test_it_shows_the_match_and_the_tools_that_the_engine_offers(h, caller, matched):
    found = resolve_for(h.member(), "test", *caller)
    [row] = [row for row in found.rows if row.binding == "store"]
    assert (row.matched, row.crn) == (matched, matched and f"crn:constal:{h.tenant}:http/store")
    assert Customer.of(h.tenant).count() == 1
    ask(h, None, "hours", chat=h.chat(caller[0], claims=caller[2]))
    assert found.tools == [tool.name for tool in h.model.prompts[0].tools if tool.name in h.store.operations]


def test_a_visitor_has_no_claims(h):
    with pytest.raises(Invalid):
        resolve_for(h.member(), "test", None, None, {"gold": True})
