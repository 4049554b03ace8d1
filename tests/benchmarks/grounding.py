"""How often the grounding check stops a recorded reply, as it was and with one figure or identifier altered.

    python -m tests.benchmarks.grounding FOLDER [--half first|second] [--seed N] [--show]

FOLDER/conversations.jsonl holds {"goal_met", "messages"} in OpenAI's chat format. A reply's evidence is every earlier
system, customer and tool message, and never an earlier reply. The halves are alternate conversations.
"""

import argparse
import json
import random
import re
import string
from collections import Counter
from decimal import Decimal
from pathlib import Path

from constal.language.grounding import Evidence, Sentences

# Chosen without the checker's own reader: an amount, or any token with three digits in a row.
AMOUNT = r"\$\d[\d,]*\d(?:\.\d+)?|\$\d(?:\.\d+)?"
TARGET = re.compile(rf"{AMOUNT}|[\w#.@]*\d{{3}}(?:[\w.@]*\w)?")


def replies(conversation):
    seen = []
    for message in conversation["messages"]:
        if message["role"] != "assistant":
            seen.append(message["content"])
        elif message["content"]:
            yield message["content"], list(seen)


def faults(reply, seen):
    evidence, splitter = Evidence(seen, passages=0), Sentences()
    return [fault for sentence in splitter.feed(reply) + splitter.close() for fault in evidence.faults(sentence)]


def digit_changed(token, chance):
    at = chance.choice([at for at, character in enumerate(token) if character.isdigit()])
    return token[:at] + chance.choice(string.digits.replace(token[at], "")) + token[at + 1 :]


def digits_swapped(token, chance):
    places = [found.start() for found in re.finditer(r"(?=(\d)(?!\1)\d)", token)]
    if not places:
        return None
    at = chance.choice(places)
    return token[:at] + token[at + 1] + token[at] + token[at + 2 :]


def nearby_amount(token, chance):
    if not token.startswith("$"):
        return None
    amount = Decimal(token[1:].replace(",", ""))
    step = chance.choice([Decimal("0.01"), Decimal("0.1"), 1, 5, 10, max(1, round(amount / 10, 2))])
    return f"${amount + step if step > amount else amount + chance.choice([step, -step]):.2f}"


def made_up_identifier(token, chance):
    made_up = re.sub(r"\d", lambda _: chance.choice(string.digits), token)
    return None if token.startswith("$") or made_up == token else made_up


def alterations(reply, chance):
    """Each way of altering, once for each reply in which it can be applied."""
    for alter in (digit_changed, digits_swapped, nearby_amount, made_up_identifier):
        targets = list(TARGET.finditer(reply))
        chance.shuffle(targets)
        for target in targets:
            if altered := alter(target[0], chance):
                text = reply[: target.start()] + altered + reply[target.end() :]
                yield alter.__name__.replace("_", " "), f"{target[0]} -> {altered}", text
                break


def measure(conversations, seed, show):
    tried, stopped = Counter(), Counter()
    for conversation in conversations:
        chance = random.Random(f"{seed} {conversation['id']}")
        for reply, seen in replies(conversation):
            tried["as recorded"] += 1
            if found := faults(reply, seen):
                stopped["as recorded"] += 1
                show(f"--- stopped in {conversation['id']} for {found}:\n{reply}")
                continue  # Altering a reply that is stopped anyway would prove nothing.
            for way, change, altered in alterations(reply, chance):
                caught = bool(faults(altered, seen))
                for name in (way, "any alteration", *(["any amount"] if change[0] == "$" else [])):
                    tried[name] += 1
                    stopped[name] += caught
                if not caught:
                    show(f"--- missed in {conversation['id']}: {change}")
    return {name: (stopped[name], tried[name]) for name in sorted(tried)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["first", "second"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print stopped replies and missed alterations")
    options = parser.parse_args()
    with (options.folder / "conversations.jsonl").open(encoding="utf-8") as lines:
        conversations = [one for one in map(json.loads, lines) if one["goal_met"]]
    if options.half:
        conversations = conversations[options.half == "second" :: 2]
    figures = measure(conversations, options.seed, print if options.show else lambda _: None)
    for name, (stopped, tried) in figures.items():
        print(f"{name:20} {stopped:4} of {tried:4} stopped  {stopped / tried:6.1%}")
    share = {name: stopped / tried for name, (stopped, tried) in figures.items()}
    raise SystemExit(share["as recorded"] > 0.02 or share["any alteration"] < 0.95)


if __name__ == "__main__":
    main()
