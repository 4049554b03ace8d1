"""What redaction costs, how that grows on hostile text, and what it leaves of values that tools returned.

python -m tests.benchmarks.redaction FOLDER

FOLDER holds redaction/*.jsonl, with a "text" on each line, and retail/conversations.jsonl, with τ-bench's retail
conversations as "messages". Exits 1 if a value is left or time grows faster than the text.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path

from constal.privacy.cards import remove_cards
from constal.privacy.redaction import Redactor

# Read from the tools' raw text, so that the check does not share the redactor's idea of a personal field.
RETURNED = re.compile(r'"(?:first_name|last_name|email|address1)": "([^"]+)"|#(W\d+)')
HOSTILE = ["1", "1 ", "4111-", "a", "a.", "a@", "a ", " ", "\u0301", "cvv ", "call 1", "GB82 ", "{[", "Ann Lee, "]
SHORT, GROWTH = 4000, 8


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def cpu(function, texts):
    """Milliseconds for each text."""
    started = time.process_time()
    for text in texts:
        function(text)
    return (time.process_time() - started) / len(texts) * 1000


def redact(text):
    redactor = Redactor({"code": "a.*z|a"})
    redactor.learn_as("a " * 100 + "z", "name")
    redactor.learn_as("1 " * 100 + "2", "order")
    return redactor.text(remove_cards(text))


def growth(unit):
    """The time for each character of a long text, as a multiple of that for a short one."""
    short, long = (cpu(redact, ["@" + unit * (size // len(unit))]) for size in (SHORT, SHORT * GROWTH))
    print(f"{unit!a:14} {short:8.1f} ms for {SHORT} characters, {long:8.1f} ms for {SHORT * GROWTH}")
    return long / short / GROWTH


def leaks(messages):
    """How many values the tools returned, and those that the redacted transcript still holds."""
    results = [message["content"] for message in messages if message["role"] == "tool"]
    arguments = [call["function"]["arguments"] for message in messages for call in message.get("tool_calls") or []]
    said = [message["content"] for message in messages if message["role"] in ("user", "assistant")]
    redactor = Redactor()
    redactor.learn([results, arguments])
    transcript = "\n".join([*map(redactor.json, results + arguments), *map(redactor.text, filter(None, said))]).lower()
    values = {(field or order).lower() for result in results for field, order in RETURNED.findall(result)}
    return len(values), [value for value in values if re.search(rf"(?<![a-z]){re.escape(value)}(?![a-z])", transcript)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    texts = [row["text"] for path in sorted(folder.glob("redaction/*.jsonl")) for row in rows(path)]
    if not texts:
        sys.exit(f"There are no messages in {folder / 'redaction'}.")
    Redactor().text("Load the model, +44 20 7946 0958.")
    print(
        f"redaction: {cpu(lambda text: Redactor().text(text), texts):.2f} ms of CPU for each of {len(texts)} messages"
    )
    print(f"card removal: {cpu(remove_cards, texts):.4f} ms")
    checked = [leaks(row["messages"]) for row in rows(folder / "retail/conversations.jsonl")]
    left = [value for _, values in checked for value in values]
    print(
        f"retail: {len(left)} of {sum(count for count, _ in checked)} values left in {len(checked)} transcripts", *left
    )
    worst = max(map(growth, HOSTILE))
    print(f"worst growth: {worst:.2f} (1 is linear, {GROWTH} quadratic)")
    sys.exit(bool(left) or worst > 2)


if __name__ == "__main__":
    main()
