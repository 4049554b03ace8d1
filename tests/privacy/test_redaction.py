import json
import subprocess
import sys
from pathlib import Path

import pytest

from constal.privacy import patterns
from constal.privacy.redaction import Redactor, Span


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Write to o'neil+shop@example.co.uk.", "Write to [EMAIL_1]."),
        ("It's +44 20 7946 0958 or (415) 555-0134", "It's [PHONE_1] or [PHONE_2]"),
        ("call me on 5550134", "call me on [PHONE_1]"),
        ("Pay GB82 WEST 1234 5698 7654 32 today", "Pay [BANK_1] today"),
        ("It is 536-22-1234", "It is [GOVERNMENT_ID_1]"),
        ("my passport number is X1234567", "my passport number is [GOVERNMENT_ID_1]"),
        ("Where is order #A-10442?", "Where is order [ORDER_1]?"),
        ("Use 4111 1111 1111 1111", "Use [CARD_1]"),
        ("I was born on 3 March 1984", "I was born on [BIRTH_DATE_1]"),
        ("Could you tell Priya Raghunathan it shipped?", "Could you tell [NAME_1] it shipped?"),
        ("hey its tomasz wielgosz again", "hey its [NAME_1] again"),
        ("leave it at 48 alder close, leeds ls6 2ab if i am out", "leave it at [ADDRESS_1] if i am out"),
    ],
)
def test_personal_data_is_found_in_free_text(text, redacted):
    assert Redactor().text(text) == redacted


@pytest.mark.parametrize(
    "text", ["", "Will my refund of $1,249.99 arrive by 2027-03-14?", "a table for 4 in may", "\ud800 \x00 \u200b?"]
)
def test_other_text_is_untouched(text):
    assert Redactor().text(text) == text


def test_known_values_are_found_however_they_are_written():
    redactor = Redactor()
    redactor.learn({"order_id": "#W2378156", "phone": "+14155550134", "last_name": "Müller"})
    assert redactor.text("w2378156, #W 2378156, 4155550134, MULLER") == "[ORDER_1], [ORDER_1], [PHONE_1], [NAME_1]"


def test_a_known_name_does_not_hide_common_words():
    redactor = Redactor()
    redactor.learn_as("Will Ash", "name")
    assert redactor.text("Will you wash it? I will.") == "Will you wash it? I will."
    assert redactor.text("thanks, will ash") == "thanks, [NAME_1]"
    assert redactor.spans("Thanks, Will") == [Span(8, 12, "name")]


def test_placeholders_are_numbered_by_first_sight_and_belong_to_one_redactor():
    redactor = Redactor()
    redactor.learn({"emails": ["a@example.com", "b@example.com"]})
    assert redactor.text("b@example.com a@example.com") == "[EMAIL_1] [EMAIL_2]"
    assert redactor.json({"email": "A@example.com"}) == {"email": "[EMAIL_2]"}
    assert Redactor().text("a@example.com") == "[EMAIL_1]"


def test_fields_are_judged_by_the_record_that_they_are_in():
    value = {
        "customer": {"id": 77123, "name": {"first": "Ada"}, "address": {"city": "Bath", "country": "UK"}},
        "order": {"id": "A1", "status": "sent", "items": [{"name": "Kettle", "price": 20.5, "quantity": 2}]},
        "product": {"id": "P1", "name": "Desk Lamp", "available": True},
        "orders": ["B2"],
    }
    assert Redactor().json(value) == {
        "customer": {
            "id": "[USER_ID_1]",
            "name": {"first": "[NAME_1]"},
            "address": {"city": "[ADDRESS_1]", "country": "UK"},
        },
        "order": {
            "id": "[ORDER_1]",
            "status": "sent",
            "items": [{"name": "[ITEM_1]", "price": "[AMOUNT_1]", "quantity": 2}],
        },
        "product": value["product"],
        "orders": ["[ORDER_2]"],
    }


def test_an_unnamed_order_is_known_by_its_shape():
    redactor = Redactor()
    redactor.learn({"id": 417, "status": "sent", "items": [{"name": "Blue Mug"}]}, {"properties": True})
    assert redactor.text("is the blue mug in #417?") == "is the [ITEM_1] in [ORDER_1]?"


def test_a_schema_marks_fields_and_opts_them_out():
    schema = {
        "$defs": {"Pet": {"x-personal": "pet"}},
        "properties": {
            "a": {"x-personal": True},
            "b": {"items": {"anyOf": [{"$ref": "#/$defs/Pet"}, {"type": "null"}]}},
            "c": {"format": "email"},
            "email": {"x-personal": False},
        },
    }
    value = {"a": {"size": 9}, "b": ["biscuit", None], "c": "ada", "email": "shop@example.com", "d": "feed BISCUIT"}
    assert Redactor().json(value, schema) == {
        "a": {"size": "[PERSONAL_1]"},
        "b": ["[PET_1]", None],
        "c": "[EMAIL_1]",
        "email": "shop@example.com",
        "d": "feed [PET_1]",
    }


def test_keys_are_redacted_without_losing_an_entry():
    assert Redactor().json({"a@example.com": 1, "A@example.com": 2}) == {"[EMAIL_1]": 1, "[EMAIL_1] (2)": 2}


def test_json_returned_as_text_is_learnt_and_redacted():
    result = Redactor().json({"result": json.dumps({"user_id": "blue_kettle", "zip": "123"})})
    assert json.loads(result["result"]) == {"user_id": "[USER_ID_1]", "zip": "[ADDRESS_1]"}


def test_an_admins_pattern_is_found_anywhere_in_a_long_text():
    assert Redactor({"voucher": r"\bV~\d{3}\b"}).text("€ v~123, " * 500) == "€ [VOUCHER_1], " * 500


@pytest.mark.parametrize("regex", ["", "a*", "(", r"(a)\1", "(?=a)b", "a" * 501, r"\pL{900}", "\ud800"])
def test_an_unusable_pattern_is_refused(regex):
    with pytest.raises(ValueError, match="pattern"):
        patterns.check(regex)


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    assert Redactor({"code": r"(=+)+!"}).spans("=" * 50_000 + "?") == []


def test_a_name_is_found_at_the_end_of_a_long_text():
    assert Redactor().text("It is still not here. " * 120 + "Regards, Ingrid Solheim").endswith("Regards, [NAME_1]")


def test_the_command_answers_each_line_afresh():
    command = [Path(sys.executable).with_name("constal"), "redact", "--jsonl"]
    fed = '{"text": "to a@example.com"}\n{"text": "to b@example.com"}\n'
    lines = subprocess.run(command, input=fed, capture_output=True, text=True, check=True).stdout.splitlines()
    assert (
        list(map(json.loads, lines))
        == [{"text": "to [EMAIL_1]", "spans": [{"start": 3, "end": 16, "kind": "email"}]}] * 2
    )
