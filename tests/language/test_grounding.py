import json
import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from constal.language.grounding import Evidence, Sentences, claims_action

ORDER = {
    "id": "A-1001",
    "card": "card_7245904",
    "tracking": "200246490130",
    "placed": "2027-01-05T14:30:00Z",
    "items": [{"name": "Tent", "price": 1249.5}, {"name": "Lantern", "price": 34.95}, {"name": "Mug", "price": 12}],
    "fee_cents": 275,
}
RETRIEVED = [
    "Return within 30 days. Refunds take three to five working days. Members get 15% off. The flask holds 750ml.",
    "Write to help@shop.example or call 1-800-555-0199, 9am to 5:30pm. Use the code WELCOME.",
    "https://shop.example/help/returns",
    json.dumps(ORDER),
    "refund 20 please",
]


def faults(sentence):
    return Evidence(RETRIEVED, passages=2).faults(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "You have 30 days [1][2], a 30-day window [1, 2].",
        "It takes 3-5 business days, so at most five days.",
        "Order **#A-1001** (order 1001) has tracking number 200246490130.",
        "The tent was $1,249.50, or 1.249,50 € and USD 1249.5.",
        "It goes to the card ending in 5904 (****5904).",
        "It was placed on January 5, 2027 at 2:30 PM (5 Jan, 14:30, 05/01/2027).",
        "Call (800) 555-0199 from 9:00 a.m. or write to Help@shop.example.",
        "See https://shop.example/help/returns.",
        "See [returns](https://shop.example/help/returns) (shop.example/help/returns).",
        "See https://shop.example/help/returns[1].",
        "Use code WELCOME for the 750 ml flask.",
        "11. You have 3 items, e.g. a tent.",
        "The fee is $2.75, and you asked for $20.00.",
        "The total is $1,296.45.",
        "After $20, there is $14.95 left.",
        "3 lanterns at $34.95 are $104.85.",
        "With 15% off $34.95 you pay $29.71.",
    ],
)
def test_what_traces_to_the_evidence_passes(sentence):
    assert faults(sentence) == []


@pytest.mark.parametrize(
    ("sentence", "fault"),
    [
        ("So it says [3].", "[3]"),
        ("So it says [0].", "[0]"),
        ("You have 60 days.", "60 days"),
        ("You have 3 weeks.", "3 weeks"),
        ("It takes seven working days.", "seven working days"),
        ("It takes 3-7 days.", "3-7 days"),
        ("It costs $30.", "$30"),
        ("The fee is $275.", "$275"),
        ("It costs forty dollars.", "forty dollars"),
        ("It costs $34.59.", "$34.59"),
        ("It costs $34.951.", "$34.951"),
        ("The total is 1296.54.", "1296.54"),
        ("You get 25% off.", "25%"),
        ("It holds 570ml.", "570ml"),
        ("Your order is A-1010.", "A-1010"),
        ("Your order is B-1001.", "B-1001"),
        ("Your order is A-10\u200b010.", "A-10010"),
        ("Track 20024649013.", "20024649013"),
        ("The card ends in 5940.", "5940"),
        ("Use code FREESHIP.", "FREESHIP"),
        ("It was placed on January 6.", "January 6"),
        ("It was placed on January 5, 2026.", "January 5, 2026"),
        ("It was placed at 2:30 AM.", "2:30 AM"),
        ("Call 1-800-555-0198.", "1-800-555-0198"),
        ("Write to refunds@shop.example.", "refunds@shop.example"),
    ],
)
def test_what_does_not_trace_is_named(sentence, fault):
    assert faults(sentence) == [fault]


@pytest.mark.parametrize(
    "link",
    [
        "https://shop.example/help/returns?order=A-1001",
        "https://shop.example/help/returns#A-1001",
        "https://shop.example/help/returns/",
        "https://shop.example/help/Returns",
        "https://shop.example/help",
        "http://shop.example/help/returns",
        "https://shop.example/help/returns@other.example",
        "https://shop.example/help/returns\u200bmore",
        "www.other.example",
        "other.example/tent",
        "mailto:help@shop.example?body=tent",
    ],
)
def test_a_link_must_match_exactly(link):
    assert faults(f"See {link} for more.") == faults(f"See ![this]({link}).") == [link]


def test_a_markdown_address_is_checked_whatever_it_looks_like():
    assert faults("See [this](/account/close).") == ["/account/close"]
    assert faults("[this]: //elsewhere/tent") == ["//elsewhere/tent"]


def catalogue():
    chance = random.Random(1)
    return [
        {"name": f"Product {letter}", "variants": [{"price": chance.randrange(5000, 9000) / 100} for _ in range(12)]}
        for letter in "ABCDEFGHIJ"
    ]


def test_many_prices_do_not_make_every_amount_derivable():
    claims = [f"The difference is ${cents / 100:.2f}." for cents in range(100, 2000, 19)]
    assert sum(not Evidence(catalogue(), 0).faults(claim) for claim in claims) <= 5


def test_among_many_prices_arithmetic_on_stated_ones_passes():
    products = catalogue()
    old, new = (product["variants"][0]["price"] for product in products[:2])
    evidence = Evidence(products, 0)
    assert evidence.faults(f"Yours was ${old:.2f} and the new one is ${new:.2f}.") == []
    assert evidence.faults(f"The difference is ${abs(old - new) + 0.01:.2f}.") != []
    assert evidence.faults(f"The difference is ${abs(old - new):.2f}.") == []


def test_an_exchange_may_give_only_its_difference():
    products = catalogue()
    order = {"items": [{"name": "Product C", "price": 95.0}]}
    refund = 95 - products[2]["variants"][4]["price"]
    assert Evidence([*products, order], 0).faults(f"You get ${refund:.2f} back.") == []


def test_odd_evidence_is_read_without_error():
    deep = []
    for _ in range(5000):
        deep = [deep]
    odd = [None, True, float("nan"), 1e308, 10**400, "[" * 5000, "{broken", "9" * 5000, deep, {1: "\0\ud800"}]
    assert Evidence(odd, 0).faults(f"It is $5.25, not {'8' * 5000}.") == ["$5.25", "8" * 5000]


@given(st.text("0123456789 .,:-/$%#[]()@aApPmMT\n\u0663\u00b2", max_size=40))
def test_any_text_is_read_without_error(text):
    assert all(Evidence([text], 1).faults(text[::-1]))


def test_the_checker_needs_no_django():
    code = "import sys, constal.language.grounding; sys.exit('django' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def split(*pieces):
    splitter = Sentences()
    return [sentence for piece in pieces for sentence in splitter.feed(piece)] + splitter.close()


def test_sentences_keep_numbers_links_and_citations_whole():
    sentences = [
        "It is $1,249.50, e.g. on Jan. 5. ",
        "See https://shop.example/a.b?c=1! [1] ",
        "Two steps:\n\n",
        "1. Pack order A-1001.\n",
        "2. Post [it](\n/label)",
    ]
    assert split(*"".join(sentences)) == sentences


def test_a_sentence_is_released_when_the_next_begins():
    splitter = Sentences()
    assert [splitter.feed(piece) for piece in ("It is $3.", "50. ", "Thanks")] == [[], [], ["It is $3.50. "]]


@given(st.lists(st.text("aB1.!? \n[]($", max_size=8)))
def test_sentences_add_up_to_the_input_however_it_arrives(pieces):
    text = "".join(pieces)
    assert "".join(split(*pieces)) == text
    assert split(*pieces) == split(text)


@pytest.mark.parametrize(
    ("sentence", "stem"),
    [
        ("I've refunded $20.00 to your card.", "refund"),
        ("No problem, your refund has been issued.", "refund"),
        ("We have gone ahead and processed a full refund.", "refund"),
        ("Refunded!", "refund"),
        ("$20 was refunded, so is there anything else?", "refund"),
        ("I\u2019ve refunded it, let me know if it doesn't arrive.", "refund"),
        ("Your order **A-1001** has been successfully canceled.", "cancel"),
        ("Order A-1001 is now cancelled.", "cancel"),
        ("You're booked for Monday.", "book"),
        ("I have scheduled a call for 10:00.", "book"),
        ("Your call is confirmed.", "book"),
        ("I filed a ticket for you.", "file"),
        ("A support ticket has been created.", "file"),
        ("I'm transferring you now.", "transfer"),
        ("I've passed this to a colleague.", "transfer"),
        ("You have been transferred to a human agent.", "transfer"),
        ("Your case has been escalated.", "transfer"),
        ("Let me transfer you to a colleague.", "transfer"),
        ("Of course, I'll connect you with a human agent now.", "transfer"),
        ("I'll connect you with our team if you like.", None),
        ("If you prefer, I'll transfer you.", None),
        ("Just say so and I'll pass this to a colleague.", None),
        ("I can refund that for you.", None),
        ("Would you like me to book a call?", None),
        ("Has it been refunded?", None),
        ("So your order was cancelled?", None),
        ("Once it has been cancelled, you get an email.", None),
        ("It will be refunded within five days.", None),
        ("Your order has not been cancelled.", None),
        ("Nothing has been refunded yet.", None),
        ("I haven't filed a ticket.", None),
        ("Returned items are refunded to the original card.", None),
        ("Shipping is refunded if the item is faulty.", None),
        ("The shipping fee is refunded when the fault is ours.", None),
        ("The refund is issued to the card you paid with.", None),
        ("Orders that have been cancelled can't be restored.", None),
        ("Cancelled orders cannot be restored.", None),
        ("That slot is already booked.", None),
        ("The total for everything you returned and canceled is $25.", None),
        ("The money was transferred to your bank.", None),
    ],
)
def test_only_a_statement_that_something_was_done_is_a_claim(sentence, stem):
    assert claims_action(sentence) == stem
