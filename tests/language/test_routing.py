import json
import subprocess

import pytest

from constal.language.example_files import read_examples
from constal.language.routing import MOST_EXAMPLES, Router
from constal.lib.errors import Invalid
from tests.processes import CONSTAL, constal, environment

PHRASES = {
    "billing": ["I was charged twice", "Send me an invoice", "My card payment failed"],
    "shipping": ["Where is my parcel?", "The delivery is late", "Change my delivery address"],
}
EXAMPLES = [(text, destination) for destination, texts in PHRASES.items() for text in texts]


@pytest.mark.parametrize(
    ("text", "destination"),
    [
        ("There is a double charge on my card", "billing"),
        ("My package hasn't been delivered", "shipping"),
        ("Who won the football last night?", None),
        ("Tell me a joke", None),
        (" ?\ud800", None),
    ],
)
def test_three_examples_each_are_enough_to_route_and_decline(text, destination):
    assert Router(EXAMPLES).route(text) == destination


def test_a_text_that_fits_two_destinations_equally_is_declined():
    router = Router([*EXAMPLES, ("Is postage free?", "billing"), ("Is postage free?", "shipping")])
    assert router.route("Is postage free?") is None


def test_a_small_destination_is_found_beside_a_large_one():
    many = [(f"Where is my parcel number {number}?", "shipping") for number in range(200)]
    assert Router([*EXAMPLES, *many]).route("There is a double charge on my card") == "billing"


@pytest.mark.parametrize("examples", [[], [("", "billing")], [("Hello", " ")], [("a", "b")] * (MOST_EXAMPLES + 1)])
def test_unusable_examples_are_refused(examples):
    with pytest.raises(Invalid):
        Router(examples)


@pytest.mark.parametrize(
    "content",
    [
        'text,destination\n"Café, please",food\nTea,food',
        "\ufeffText ;DESTINATION\r\nCafé, please;food \r\n;\r\n\r\nTea;Food\r\n",
        'My examples\r\rdestination\tnote\ttext\t\rfood\t\t"Café,\rplease"\t\rfood\tx\tTea\r',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert read_examples(content.encode()) == [("Café, please", "food"), ("Tea", "food")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"phrase,queue\nTea,food", "header row"),
        (b"text,destination\nTea,food\nTea, please,food", "Line 3 has more cells"),
        (b"text,destination\nTea", "Line 2 has no destination"),
        (b'text,destination\n"Tea,food\nCake,food', "Line 2 is not valid CSV"),
        (b"text,destination\nCaf\xe9,food", "not UTF-8"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        read_examples(content)


def answers(home, arguments, *texts):
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    command = [*CONSTAL, *arguments, "--jsonl"]
    done = subprocess.run(command, input=lines, env=environment(home), capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_commands_answer_line_by_line(tmp_path):
    file = tmp_path / "examples.csv"
    assert "Cannot read" in constal(tmp_path, "route", "--examples", file, "Hello").stderr
    file.write_text("text,destination\n" + "".join(f"{text},{destination}\n" for text, destination in EXAMPLES))
    routed = answers(tmp_path, ["route", "--examples", file], "My parcel is late", "Tell me a joke")
    assert routed == [{"destination": "shipping"}, {"destination": None}]
    assert answers(tmp_path, ["triage"], "Agent!", "Close my account", "Hello") == [
        {"trigger": "asks_for_person"},
        {"trigger": "listed_topic", "topic": "account closure"},
        {"trigger": None},
    ]
