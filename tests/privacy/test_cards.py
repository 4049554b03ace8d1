import pytest

from constal.privacy.cards import remove_cards, remove_cards_in

CARD, CODE = "[card number removed]", "[security code removed]"


@pytest.mark.parametrize(
    "number",
    [
        "4111111111111111",
        "4111 1111 1111 1111",
        "4111 - 1111 - 1111 - 1111",
        "5555.5555.5555.4444",
        "4111 1111\r\n1111 1111",
        "41111111111\n11111",
        "4111\u00a01111\u200b1111\u20131111",
        " ".join("4111111111111111"),
        "3782 822463 10005",
        "3056 930902 5904",
        "2223003122003222",
        "6011111111111117",
        "4222222222222",
        "".join(chr(0xFF10 + int(digit)) for digit in "4111111111111111"),
        "".join(chr(0x660 + int(digit)) for digit in "4111111111111111"),
    ],
)
def test_a_card_is_removed_however_it_is_written(number):
    assert remove_cards(f"Use {number}, please") == f"Use {CARD}, please"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("cvv 123", f"cvv {CODE}"),
        ("CVC2:1234.", f"CVC2:{CODE}."),
        ("cvv123", f"cvv{CODE}"),
        ("The security code on the back of my card is 987", f"The security code on the back of my card is {CODE}"),
        ("123 is the cvv", f"{CODE} is the cvv"),
        ("4111111111111111 123", f"{CARD} {CODE}"),
        ("4111 1111 1111 1111 12/29 123", f"{CARD} 12/29 {CODE}"),
        ("4111111111111111 123 12/29", f"{CARD} {CODE} 12/29"),
        ("4111111111111111|12|2029|123", f"{CARD}|12|2029|{CODE}"),
        ("4111111111111111, expires 12/2029, code 123", f"{CARD}, expires 12/2029, code {CODE}"),
        ("4111 1111 1111 1111 5555 5555 5555 4444", f"{CARD} {CARD}"),
        ("order 1234 4111 1111 1111 1111", f"order 1234 {CARD}"),
        ("12/2029 4111 1111 1111 1111", f"12/2029 {CARD}"),
        ("4111111111111111 2028", f"{CARD} 2028"),
        ("4111111111111111\n123 High Street", f"{CARD}\n123 High Street"),
        ("card4111111111111111", f"card{CARD}"),
    ],
)
def test_codes_go_and_the_rest_stays(text, left):
    assert remove_cards(text) == left
    assert remove_cards(left) == left


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112",
        "order number 4111111111111111",
        "9400 4111 1111 1111 1111 00",
        "1Z4111111111111111",
        "+4222222222222",
        "422-2222222-222",
        "FR14 4111 1111 1111 1111 3M02",
        "0.4111111111111111",
        "1700000000004",
        "IMEI 352099001761481",
        "My security code is 482913",
        "Where is the CVV? I paid $120",
        "I live at 123 High Street",
    ],
)
def test_other_numbers_are_left_alone(text):
    assert remove_cards(text) == text


def test_json_loses_cards_in_numbers_keys_and_code_fields():
    value = {"n": [4111111111111111, "4111111111111111"], "cardCvv": 123, "4111111111111111": None, "room": "123"}
    assert remove_cards_in(value) == {"n": [CARD, CARD], "cardCvv": CODE, CARD: None, "room": "123"}


def test_a_code_is_known_by_its_field_or_the_card_around_it():
    value = {"card": {"number": 4111111111111111.0, "code": "123"}, "paymentCvc": "1 2 3", "code": "123"}
    assert remove_cards_in(value) == {"card": {"number": CARD, "code": CODE}, "paymentCvc": CODE, "code": "123"}


def test_json_keeps_an_order_id_that_looks_like_a_card():
    value = {"order_id": "4111111111111111", "paid": True, "total": 12.5}
    assert remove_cards_in(value) == value
