import pytest

from approvals import actions as staff
from channels_app import actions as customer
from constal import Context, Denied, agent
from constal.lib.errors import Conflict, Forbidden, Invalid, NotFound
from constal.testing import Fake, calls
from tests.runs.bank import Bank, payer, policy, rule
from tests.threads import at_once

LARGE = rule("ask_staff", "large", when="cents(args.amount) > 10000", reason="Over $100.", timeout=3600)


def types(chat):
    return [event["type"] for event in chat.events]


def test_a_write_that_no_rule_covers_is_denied(banking):
    h, bank = banking(rules=[])
    run = h.start(payer, {})
    assert run.output == "Denied: No policy rule allows this action."
    assert run.entries("decision")[0]["then"] == "deny"
    assert bank.writes == []


@pytest.mark.parametrize("when", ["principal.claims.missing > 1", "1 / 0 == 1", "principal.claims", "cents(0.001) > 0"])
def test_a_rule_that_errs_or_is_not_boolean_denies(banking, when):
    h, bank = banking(rules=[rule("allow"), rule("allow", "broken", when=when)])
    assert h.start(payer, {}).entries("call")[0]["rule"] == "broken"
    assert bank.writes == []


def test_a_denial_wins_and_names_its_rule(banking):
    h, bank = banking(rules=[rule("allow"), LARGE, rule("deny", "huge", when="args.amount > 900", reason="Too much.")])
    run = h.start(payer, {"amount": 901})
    assert (run.output, run.entries("decision")[0]["rule"], bank.writes) == ("Denied: Too much.", "huge", [])


@pytest.mark.parametrize(("amount", "paid"), [(19.99, True), (0.07, True), (1.001, False), ("5", False), (True, False)])
def test_arguments_are_validated_before_anything_else(banking, amount, paid):
    h, bank = banking()
    h.start(payer, {"amount": amount})
    assert len(bank.payments) == paid


def test_an_unclassified_operation_needs_staff_even_when_allowed(harness):
    other = Fake()
    other.operation("idempotent", title="Mystery")(lambda call: {"id": 1})
    run = harness(resources={"bank": other}, policy={"rules": [rule("allow", operations=["bank.*"])]}).start(payer, {})
    assert ([wait["kind"] for wait in run.waits], other.calls) == (["approval"], [])


def test_the_runtime_supplies_identity_and_the_model_never_sees_or_sets_it(banking):
    h, bank = banking(model=[calls("account", id="ann", caller="bob"), calls("account", id="ann"), "Done."])
    h.chat("ann").say("hello")
    assert "caller" not in str(h.model.prompts[0].tools)
    assert h.model.prompts[1].rounds[0].results[0].status == "invalid"
    assert [call.arguments for call in bank.calls] == [{"id": "ann", "caller": "ann"}]


def test_another_customers_record_is_refused_like_a_missing_one_and_never_stored(banking, teller):
    h, bank = banking(model=teller)
    bank.state = "bobs-secret"
    chat = h.chat("ann")
    chat.say("account bob")
    chat.say("account nobody")
    assert chat.replies[0] == chat.replies[1]
    assert "can't find that" in chat.replies[0]
    assert "bobs-secret" not in str([teller.prompts, chat.runs[0].journal])


def test_an_unknown_caller_is_not_offered_personal_tools_and_cannot_call_them(banking, teller):
    h, bank = banking(model=teller)
    chat = h.chat()
    chat.say("account ann")
    turn = chat.runs[0].entries("turn")[0]
    assert "account" not in turn["tools"] and turn["locked"] == ["account"]
    assert (chat.replies, bank.calls) == (["You need to sign in before I can do that."], [])


def test_account_access_ends_with_the_identity(banking, teller):
    h, bank = banking(model=teller)
    chat = h.chat("ann", expires_in=60)
    h.advance(61)
    chat.say("account ann")
    assert "sign in" in chat.replies[0] and bank.calls == []


def test_a_write_in_a_conversation_needs_the_button_even_when_policy_allows_it(banking, teller):
    h, bank = banking(model=teller)
    chat = h.chat("ann")
    chat.say("pay 20")
    card = chat.events[-1]
    assert (card["type"], card["arguments"]) == ("confirmation", {"amount": 20})
    assert card["fields"] == [{"label": "Amount", "value": "$20.00"}]
    chat.say("yes")
    assert bank.writes == [] and teller.prompts[-1].history.pending == ("Pay (Amount: $20.00)",)
    chat.approve()
    assert [payment["amount"] for payment in bank.payments] == [20]
    assert chat.events[-1]["text"] == chat.facts[-1]["text"] == "Paid $20.00."


def test_pressing_the_button_many_times_at_once_makes_one_write(banking, teller):
    h, bank = banking(model=teller)
    chat = h.chat("ann")
    chat.say("pay 20")
    wait, session = chat.waits[0]["id"], chat.session
    assert at_once(6, lambda n: customer.answer(session, wait, {"approved": True})) == [None] * 6
    h.settle()
    assert (len(bank.writes), types(chat).count("receipt")) == (1, 1)
    with pytest.raises(Conflict):
        customer.answer(session, wait, {"approved": False})


@pytest.mark.parametrize(
    "value", ["yes", {"approved": "true"}, {"approved": 1}, {}, None, {"approved": True, "amount": 9}]
)
def test_only_a_true_boolean_confirms(banking, teller, value):
    h, bank = banking(model=teller)
    chat = h.chat("ann")
    chat.say("pay 20")
    with pytest.raises(Invalid):
        chat.answer(value)
    assert len(chat.waits) == 1 and bank.writes == []


def test_asking_again_draws_no_second_card(banking, teller):
    h, _ = banking(model=teller)
    chat = h.chat("ann")
    chat.say("pay 20")
    chat.say("pay 20")
    assert types(chat).count("confirmation") == 1
    assert "already waiting" in chat.replies[-1]


@pytest.mark.parametrize("ending", ["declined", "ignored"])
def test_a_card_that_is_declined_or_ignored_writes_nothing(banking, teller, ending):
    h, bank = banking(model=teller)
    chat = h.chat("ann")
    chat.say("pay 20")
    chat.reject() if ending == "declined" else h.advance(3601)
    assert (chat.runs[0].entries("call")[0]["error"], chat.runs[0].status, bank.writes) == ("Rejected", "completed", [])


def waiting_for_staff(banking, teller, **options):
    h, bank = banking(model=teller, rules=[rule("allow"), LARGE, *options.pop("rules", [])], **options)
    chat = h.chat("ann", expires_in=60)
    chat.say("pay 400")
    chat.approve()
    assert [(wait["kind"], wait["rule"]) for wait in chat.waits] == [("approval", "large")]
    return h, bank, chat


def test_an_approval_outlives_a_restart_and_the_identity_and_repeats_no_step(banking, teller):
    h, bank, chat = waiting_for_staff(banking, teller, bank=Bank(identity={"payer": "sub"}))
    h.restart()
    h.advance(600)
    chat.answer({"approved": True, "note": "Fine."}, role="approver")
    run = chat.runs[0]
    assert [(payment["amount"], payment["payer"]) for payment in bank.payments] == [(400, "ann")]
    assert len(teller.prompts) == 2
    assert [entry.kind for entry in run.journal] == [
        *["triage", "view", "turn", "model", "decision", "wait", "answer", "wait", "answer"],
        *["intent", "outcome", "call", "model", "end"],
    ]
    assert run.entries("intent")[0]["approval"]["by"] == h.member("approver").user.email
    assert run.entries("call")[0]["crn"] == f"crn:constal:{h.tenant}:http/bank"


@pytest.mark.parametrize(("ending", "told"), [("rejected", "did not approve"), ("expired", "not approved in time")])
def test_a_rejected_or_expired_approval_writes_nothing_and_the_customer_is_told_once(banking, teller, ending, told):
    h, bank, chat = waiting_for_staff(banking, teller)
    chat.reject() if ending == "rejected" else h.advance(3601)
    assert bank.writes == [] and chat.runs[0].entries("call")[0]["error"] == "Rejected"
    assert [told in event.get("text", "") for event in chat.events].count(True) == 1


def test_only_the_right_audience_can_answer(banking, teller, harness):
    h, bank, chat = waiting_for_staff(banking, teller)
    wait, yes = chat.waits[0]["id"], {"approved": True}
    with pytest.raises(NotFound):
        customer.answer(chat.session, wait, yes)
    with pytest.raises(Forbidden):
        staff.answer(h.member("support"), wait, yes)
    with pytest.raises(NotFound):
        staff.answer(harness().member("admin"), wait, yes)
    chat.say("pay 5")
    with pytest.raises(NotFound):
        staff.answer(h.member("admin"), chat.waits[1]["id"], yes)
    with pytest.raises(NotFound):
        customer.answer(h.chat("ann").session, chat.waits[1]["id"], yes)
    assert bank.writes == []


def test_two_approvers_at_once_have_one_winner(banking, teller):
    h, bank, chat = waiting_for_staff(banking, teller)
    wait, members = chat.waits[0]["id"], [h.member("admin"), h.member("approver")]
    results = at_once(2, lambda n: staff.answer(members[n], wait, {"approved": True}))
    h.settle()
    assert sorted(type(result).__name__ for result in results) == ["Conflict", "NoneType"]
    assert len(bank.writes) == 1


def test_policy_is_asked_again_on_fresh_lookups_after_a_wait(banking, teller):
    closed = rule("deny", "closed", when="account.state != 'open'", reason="The account is closed.")
    _, bank, chat = waiting_for_staff(banking, teller, rules=[closed])
    bank.state = "closed"
    chat.approve()
    assert [decision["then"] for decision in chat.runs[0].entries("decision")] == ["ask_staff", "deny"]
    assert bank.writes == [] and "The account is closed." in chat.events[-1]["text"]


def test_a_stricter_current_policy_binds_a_waiting_run(banking, teller):
    h, bank, chat = waiting_for_staff(banking, teller)
    h.deploy(policy=policy(rule("deny", "frozen")))
    chat.approve()
    assert (chat.runs[0].entries("call")[0]["rule"], bank.writes) == ("frozen", [])


def test_a_looser_current_policy_does_not_free_a_waiting_run(banking, teller):
    h, bank = banking(model=teller, rules=[rule("allow"), LARGE])
    chat = h.chat("ann")
    chat.say("pay 400")
    h.deploy(policy=policy(rule("allow")))
    chat.approve()
    assert [wait["kind"] for wait in chat.waits] == ["approval"] and bank.writes == []


def test_a_rule_that_asks_the_customer_denies_where_there_is_none(banking):
    h, bank = banking(rules=[rule("ask_customer")])
    assert "no conversation" in h.start(payer, {}).output and bank.writes == []


@agent(id="changer", version="1")
async def changer(amounts: list[int], ctx: Context):
    decision = await ctx.wait(
        "Pay?", audience="approver", show=ctx.resources.bank.proposal("idempotent", {"amount": 400})
    )
    decision.approved = True
    results = []
    for amount in amounts:
        try:
            results.append(
                (await ctx.invoke(ctx.resources.bank, "idempotent", {"amount": amount}, approval=decision))["id"]
            )
        except Denied:
            results.append("denied")
    return results


@pytest.mark.parametrize(
    ("approved", "amounts", "expected"),
    [(True, [400], [1]), (True, [401], ["denied"]), (True, [400, 400], [1, "denied"]), (False, [400], ["denied"])],
)
def test_a_staff_decision_approves_only_the_call_it_showed_and_only_once(banking, approved, amounts, expected):
    h, bank = banking(rules=[LARGE])
    run = h.start(changer, amounts)
    assert {"label": "Amount", "value": "$400.00"} in run.waits[0]["fields"]
    run.answer({"approved": approved})
    assert run.output == expected and len(bank.payments) == expected.count(1)
