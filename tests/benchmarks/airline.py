"""Replay recorded airline conversations through the engine: python -m tests.benchmarks.airline FOLDER

The recording is the model and the airline, and the customer presses every card. The rules are all in airline.toml.
"""

import argparse
import json
import sys
from collections import Counter, deque
from datetime import UTC, datetime
from pathlib import Path

from constal.testing import Fake, Harness, Refused, ScriptedModel, calls  # isort: skip  (It sets Django up.)
from constal import agent
from constal.catalog.files import read_manifest
from constal.lib import clock

MANIFEST = Path(__file__).with_suffix(".toml")
RECORDED_AT = datetime(2024, 5, 15, 15, tzinfo=UTC)
OPERATIONS = read_manifest(MANIFEST).resources["airline"].operations
WRITES = {name for name, operation in OPERATIONS.items() if operation.writes}


class Airline(Fake):
    """Serves reservations and flights from its records, and answers anything else as the recording did."""

    def __init__(self, reservations, flights):
        super().__init__()
        self.reservations, self.flights, self.recorded = dict(reservations), flights, None
        own = {"get_reservation_details": self._reservation, "get_flight_statuses": self._statuses}
        for name in OPERATIONS:
            self.operation(name)(own.get(name, self._as_recorded))

    def _reservation(self, call):
        return self.reservations.get(call.arguments["reservation_id"]) or Refused("Not found.", missing=True)

    def _statuses(self, call):
        def status(flight):
            return self.flights.get(flight["flight_number"], {}).get("dates", {}).get(flight["date"], {}).get("status")

        return [flight | {"status": status(flight) or "unknown"} for flight in call.arguments["flights"]]

    def _as_recorded(self, call):
        if self.recorded is None or self.recorded.startswith("Error"):
            return Refused(self.recorded or "The recording ends here.")
        try:
            result = json.loads(self.recorded)
        except ValueError:
            return self.recorded
        if call.operation in WRITES and isinstance(result, dict) and "reservation_id" in result:
            self.reservations[result["reservation_id"]] = result
        return result


def turns(messages):
    """The model's lines after each message of the customer's: text, or (tool, arguments, recorded result)."""
    found = []
    for position, message in enumerate(messages):
        if message["role"] == "user":
            found.append(deque())
        elif message["role"] == "assistant" and found:
            lines = found[-1]
            # The recordings reuse call ids, so a result is matched by its position.
            for offset, call in enumerate(message.get("tool_calls") or (), position + 1):
                result = next((m["content"] or "" for m in messages[offset : offset + 1] if m["role"] == "tool"), None)
                lines.append((call["function"]["name"], json.loads(call["function"]["arguments"]), result))
            if not message.get("tool_calls"):
                lines.append(message["content"] or "")
    return found


class Recording:
    """The model. It falls silent once a write has been denied."""

    def __init__(self, airline):
        self.airline, self.lines, self.writes, self.stopped = airline, deque(), 0, False

    def __call__(self, prompt):
        results = prompt.rounds[-1].results if prompt.rounds else ()
        self.stopped |= any(result.status == "denied" and result.call.name in WRITES for result in results)
        line = "" if self.stopped or not self.lines else self.lines.popleft()
        if isinstance(line, str):
            return line
        tool, arguments, self.airline.recorded = line
        self.writes += tool in WRITES
        return calls("handoff") if tool == "transfer_to_human_agents" else calls(tool, **arguments)


@agent(id="airline", version="1")
async def airline_agent(message, ctx):
    """With the built-in assistant's grounding and handoff triggers, conversations would end before their writes."""
    return (await ctx.turn(objective=message, tools=ctx.tools)).text


def replay(conversation, reservations, flights):
    airline = Airline(reservations, flights)
    recording = Recording(airline)
    clock.advance((RECORDED_AT - clock.now()).total_seconds())
    model = ScriptedModel(then=recording)
    with Harness(airline_agent, model=model, resources={"airline": airline}, manifest=MANIFEST) as harness:
        chat = harness.chat(conversation["customer"])
        for recording.lines in turns(conversation["messages"]):
            chat.say("Go on.")
            while chat.waits:
                chat.approve()
            if recording.stopped:
                break
            if any(not isinstance(line, str) and line[0] in WRITES for line in recording.lines):
                raise RuntimeError(f"{conversation['id']}: the engine ended a turn early. {chat.runs[-1].error}")
        made = chat.runs[-1].entries("call") if recording.stopped else []
        denied = (made[-1]["rule"] or "no rule") if made else None
    allowed = sum(call.operation in WRITES for call in airline.calls)
    if allowed + bool(denied) != recording.writes:
        raise RuntimeError(f"{conversation['id']}: a recorded write was neither sent nor denied.")
    return {"id": conversation["id"], "allowed_writes": allowed, "denied": denied}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds conversations.jsonl, reservations.json and flights.json")
    folder = parser.parse_args().folder
    try:
        records = [json.loads((folder / f"{name}.json").read_bytes()) for name in ("reservations", "flights")]
        conversations = [
            json.loads(line) for line in (folder / "conversations.jsonl").read_bytes().splitlines() if line
        ]
    except (OSError, ValueError) as error:
        sys.exit(f"{folder} cannot be read: {error}")
    allowed, denied = 0, Counter()
    for conversation in conversations:
        verdict = replay(conversation, *records)
        print(json.dumps(verdict), flush=True)
        allowed += verdict["allowed_writes"]
        denied.update(filter(None, [verdict["denied"]]))
    summary = f"{len(conversations)} conversations: {allowed} writes allowed, {denied.total()} stopped {dict(denied)}"
    print(summary, file=sys.stderr)


if __name__ == "__main__":
    main()
