"""The replay's policy at the edge of each rule, on made-up conversations."""

import json

import pytest

from tests.benchmarks.airline import replay

FLIGHT, OTHER = {"flight_number": "A1", "date": "2024-05-20"}, {"flight_number": "A1", "date": "2024-05-21"}
RESERVATION = {
    "reservation_id": "R",
    "user_id": "ann",
    "cabin": "basic_economy",
    "flights": [FLIGHT | {"price": 5}],
    "passengers": [{}],
    "created_at": "2024-05-14T14:50:00",
    "total_baggages": 1,
    "insurance": "no",
}


def book(people=5, **kinds):
    methods = [{"payment_id": f"{kind}_{n}"} for kind, count in kinds.items() for n in range(count)]
    return "book_reservation", {"user_id": "ann", "passengers": [{}] * people, "payment_methods": methods}


def change(tool, **arguments):
    return tool, {"reservation_id": "R", **arguments}


def verdict(writes, status="available", result=None, **fields):
    messages = [{"role": "user", "content": "Hello"}]
    for tool, arguments in writes:
        call = {"function": {"name": tool, "arguments": json.dumps(arguments)}}
        answer = json.dumps(RESERVATION | result) if result else "Error: no"
        messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": answer}]
    flights = {"A1": {"dates": {FLIGHT["date"]: {"status": status}}}}
    found = replay({"id": "1", "customer": "ann", "messages": messages}, {"R": RESERVATION | fields}, flights)
    return found["allowed_writes"], found["denied"]


CANCEL = change("cancel_reservation")


@pytest.mark.parametrize(
    ("writes", "records", "expected"),
    [
        ([CANCEL], {"user_id": "bob", "insurance": "yes"}, (0, "owner")),
        ([("send_certificate", {"user_id": name}) for name in ("ann", "bob", "ann")], {}, (1, "owner")),
        ([CANCEL], {"status": "flying", "cabin": "business"}, (0, "flown")),
        ([CANCEL], {}, (0, "cancellable")),
        ([CANCEL], {"created_at": "2024-05-14T15:10:00"}, (1, None)),
        ([CANCEL], {"status": "cancelled"}, (1, None)),
        ([change("update_reservation_flights", flights=[f]) for f in (FLIGHT, OTHER)], {}, (1, "basic-economy")),
        (
            [change("update_reservation_flights", flights=[f]) for f in (FLIGHT, OTHER)],
            {"result": {"cabin": "economy"}},
            (2, None),
        ),
        ([change("update_reservation_baggages", total_baggages=n) for n in (1, 0)], {}, (1, "bags")),
        ([change("update_reservation_passengers", passengers=[{}] * n) for n in (1, 2)], {}, (1, "passengers")),
        ([book(certificate=1, credit_card=1, gift_card=3), book(6)], {}, (1, "passengers-booked")),
        ([book(certificate=2)], {}, (0, "payments")),
        ([book(credit_card=2)], {}, (0, "payments")),
        ([book(gift_card=4)], {}, (0, "payments")),
    ],
)
def test_a_write_is_stopped_by_the_rule_that_it_breaks(writes, records, expected):
    assert verdict(writes, **records) == expected
