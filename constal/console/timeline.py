"""Journal entries in words. A new kind of entry is a new row in `_KINDS`; without one it is shown as raw JSON."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from constal.lib import display
from constal.sdk.values import Json
from runs.queries import Recorded


@dataclass(frozen=True)
class Moment:
    title: str
    tone: str = ""
    """One of "good", "warn" and "bad", or none."""
    text: str = ""
    rows: Json = field(default_factory=dict)
    """Short values, by label."""
    values: Json = field(default_factory=dict)
    """JSON that is worth reading at once."""
    folded: Json = field(default_factory=dict)
    """JSON or text that is a click away."""
    screenshot: bool = False
    raw: Json = field(default_factory=dict)
    """The entry without its screenshot, which a view of its own serves."""


def dollars(cost: float) -> str:
    return f"${cost:,.4f}" if cost else "$0"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{max(seconds, 0) * 1000:.0f} ms"


_TRIGGERS = {
    "asks_for_person": "Asked for a person",
    "model": "The model's choice",
    "agent": "The agent's choice",
    "no_answer": "No answer found",
    "not_offered": "Action not offered",
    "limit": "Policy limit",
    "failure": "Repeated failure",
    "budget": "Budget spent",
    "ungrounded": "Ungrounded reply",
    "outage": "Model outage",
    "stopped": "Stopped by an admin",
    "unrouted": "No route fits",
}


def trigger(name: str) -> str:
    """An agent may name a trigger of its own."""
    return _TRIGGERS.get(name) or name.replace("_", " ").capitalize()


def _pinned(data: Json) -> Json:
    return {"CRN": data.get("crn"), "Revision": data.get("revision")}


def _turn(data: Json) -> Moment:
    rows = {"Tools offered": data["tools"] or "None", "Locked until sign-in": data["locked"]}
    rows["Passages"] = [passage["title"] for passage in data["passages"]]
    return Moment("Turn", text=data["objective"] or "", rows=rows, folded={"Instructions": data["system"]})


def _model(data: Json) -> Moment:
    if "reply" not in data:
        return Moment("Model round", rows=_pinned(data))
    reply, usage = data["reply"], data["reply"]["usage"]
    rows = {
        "Model": reply["model"],
        **_pinned(data),
        "Tokens": f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out",
        "Cost": dollars(usage["cost"]),
        "Duration": duration(data["spent"]["seconds"]),
    }
    calls = {f"Tool call {n}: {call['name']}": call["arguments"] for n, call in enumerate(reply["tool_calls"], 1)}
    rows["Outage"] = data.get("outage") and "No bound model could be reached, so the local one answered."
    if faults := data.get("faults"):
        return Moment("Model round: draft withdrawn", "bad", reply["text"], rows | {"Not grounded": faults}, calls)
    return Moment("Model round", "warn" if data.get("outage") else "", reply["text"], rows, calls)


def _model_fault(data: Json) -> Moment:
    then = "Gave up on this model" if data.get("given_up") else f"Tried again after {duration(data['pause'])}"
    return Moment("Model fault", "warn", data["reason"], {"CRN": data.get("crn"), "Then": then})


_HEARD = {"handoff": "hand off", "hold": "hold the reply"}


def _triage(data: Json) -> Moment:
    rows = {"Trigger": trigger(data["trigger"] or ""), "Topic": data.get("topic"), "Queue": data.get("queue")}
    acted = data["then"] in _HEARD
    return Moment(f"Triage: {_HEARD.get(data['then'], 'answer')}", "warn" if acted else "", rows=rows)


def _fragment(data: Json) -> Moment:
    if data["to"]:
        return Moment("Fragment", text="Joined to the next message, for one answer.", rows={"Answered in": data["to"]})
    return Moment("Fragment", text="It could not be joined to the next message, so it is answered alone.")


def _task(data: Json) -> Moment:
    return Moment("Task resumed" if data["known"] else "Task started", values={"Already given": data["known"] or None})


def _call(data: Json) -> Moment:
    rows = _pinned(data) | {"Effect": data.get("effect")}
    values, folded = {"Arguments": data["arguments"] or None}, {"Result": data.get("value")}
    return Moment(f"Call: {data['operation']}", rows=rows, values=values, folded=folded)


_VERDICTS = {
    "allow": ("allow", "good"),
    "ask_customer": ("ask the customer", "warn"),
    "ask_staff": ("ask staff", "warn"),
    "deny": ("deny", "bad"),
}


def _decision(data: Json) -> Moment:
    verdict, tone = _VERDICTS[data["then"]]
    rows = {"Operation": data["operation"], "Rule": data["rule"] or "None", "Policy revision": data["policy"]}
    rows["Role"] = data["role"] if data["then"] == "ask_staff" else None
    lookups = {f"Lookup: {name}": value for name, value in data["lookups"].items()}
    return Moment(f"Policy decision: {verdict}", tone, data["reason"], rows, folded=lookups)


def _wait(data: Json) -> Moment:
    rows = {"Audience": data.get("audience"), "Deadline": display.shown(data.get("deadline"), "date-time")}
    return Moment(f"Wait: {data.get('kind', 'token')}", "warn", data.get("title") or "", rows)


def _answer(data: Json) -> Moment:
    rows = {"Answered by": data.get("by"), "Role": data.get("role")}
    if "status" not in data:
        return Moment("Answer", text=data.get("title", ""), rows=rows, values={"Value": data.get("value")})
    yes, no = ("confirmed", "cancelled") if data["kind"] == "confirmation" else ("approved", "rejected")
    ending = (yes if data["approved"] else no) if data["status"] == "answered" else data["status"]
    return Moment(f"Answer: {ending}", "good" if ending == yes else "bad", data.get("note", ""), rows)


def _intent(data: Json) -> Moment:
    approver = data["approval"] and data["approval"]["by"]
    rows = {"CRN": data["crn"], "Confirmed": data["confirmed"], "Approved by": approver}
    return Moment("Intent recorded", rows=rows)


def _outcome(data: Json) -> Moment:
    tone = {"done": "good", "refused": "bad"}.get(data["outcome"], "warn")
    text = "The receipt was committed to the ledger." if data["status"] == "done" else data.get("reason", "")
    return Moment(f"Outcome: {data['outcome']}", tone, text, {"Attempt": data["attempt"]})


def _reconciliation(data: Json) -> Moment:
    rows = {"Lookup": data["operation"], "Attempt": data["attempt"]}
    tone, values = "good" if data["finding"] == "found" else "warn", {"Record": data.get("value")}
    return Moment(f"Reconciliation: {data['finding']}", tone, data.get("reason", ""), rows, values)


def _settlement(data: Json) -> Moment:
    title = "Settled: it happened" if data["happened"] else "Settled: it did not happen"
    return Moment(title, "", data["evidence"], {"Answered by": data["by"]}, {"Record": data.get("result")})


def _code(label: str) -> Callable[[Json], Moment]:
    return lambda data: Moment(
        f"{label}: {data['name']}", rows={"Attempts": data.get("attempts")}, folded={"Result": data.get("value")}
    )


def _sent(title: str, data: Json, tone: str = "") -> Moment:
    withheld = "The reply was withheld, because a person holds the conversation." if data.get("withheld") else ""
    return Moment(title, tone, data["appended"]["text"] if data["appended"] else withheld)


_KINDS: dict[str, Callable[[Json], Moment]] = {
    "view": lambda data: Moment(f"Read the ledger: {data['view']['name']}"),
    "turn": _turn,
    "model": _model,
    "model_fault": _model_fault,
    "triage": _triage,
    "fragment": _fragment,
    "task": _task,
    "call": _call,
    "decision": _decision,
    "wait": _wait,
    "token": _wait,
    "answer": _answer,
    "intent": _intent,
    "outcome": _outcome,
    "reconciliation": _reconciliation,
    "unknown": lambda data: Moment("Outcome unknown", "bad", data["reason"]),
    "settlement": _settlement,
    "duplicate": lambda data: Moment("Duplicate", text="An earlier write has this key, so its outcome is used."),
    "notice": lambda data: Moment("Told the customer", text=data["text"]),
    "commit": lambda data: Moment("Commit", "good", values={"Fact": data["appended"]}),
    "reply": lambda data: _sent("Reply", data),
    "handoff": lambda data: Moment("Handoff", "warn", data["cause"]),
    "step": _code("Step"),
    "tool": _code("Tool"),
    "attempt": _code("Failed attempt"),
    "retrying": lambda data: Moment(f"Starting attempt {data['attempt']}"),
    "sleep": lambda data: Moment(f"Slept for {duration(data['seconds'])}"),
    "value": lambda data: Moment(f"Value: {data['name']}", text=data["value"]),
    "state": lambda data: Moment(f"State {data['number']} saved", folded={"State": data["state"]}),
    "spawn": lambda data: Moment(f"Child started: {data['agent']} {data['version']}"),
    "child": lambda data: Moment(f"Child ended: {data['agent']}", folded={"Output": data.get("value")}),
    "end": lambda data: _sent(f"End: {data['status']}", data, "good" if data["status"] == "completed" else "bad"),
}


def describe(recorded: Recorded) -> tuple[Recorded, Moment]:
    kind, data = recorded.entry.kind, recorded.entry.data
    try:
        moment = _KINDS[kind](data | {"appended": recorded.appended})
    except (KeyError, TypeError):
        # A journal outlives the code that wrote it, and a step that failed lacks its result's fields.
        moment = Moment(kind.replace("_", " ").capitalize())
    if "error" in data:
        rows = moment.rows | {"Error": data["error"], "Rule": data.get("rule")}
        folded = moment.folded | {"Traceback": data.get("traceback")}
        moment = replace(moment, tone="bad", text=data.get("reason", ""), rows=rows, folded=folded)
    moment = _with_evidence(moment, data)
    rows = moment.rows | {"Reused from an earlier try": data.get("reused")}
    shown = {label: text for label, value in rows.items() if (text := display.shown(value))}
    return recorded, replace(moment, rows=shown, values=_present(moment.values), folded=_present(moment.folded))


def screenshot_in(data: Json) -> str | None:
    """A base64 JPEG. A settlement's evidence is a person's words, and has none."""
    found = display.pick(data, "evidence.screenshot")
    return found if isinstance(found, str) else None


def _with_evidence(moment: Moment, data: Json) -> Moment:
    if not isinstance(data.get("evidence"), dict):
        return replace(moment, raw=data)
    rest = {name: value for name, value in data["evidence"].items() if name != "screenshot"}
    values = moment.values | {"Evidence": rest or None}
    return replace(moment, values=values, screenshot=bool(screenshot_in(data)), raw=data | {"evidence": rest})


def _present(values: Json) -> dict[str, Any]:
    return {label: value for label, value in values.items() if value not in (None, "")}


def spent(journal: Iterable[Recorded]) -> dict[str, str]:
    total: Counter[str] = Counter()
    for recorded in journal:
        if not recorded.entry.data.get("reused"):
            total.update(recorded.entry.data.get("spent", {}))
    return {"Model rounds": f"{total['rounds']:,}", "Tokens": f"{total['tokens']:,}", "Cost": dollars(total["cost"])}
