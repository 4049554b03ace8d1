from collections.abc import Iterator

from constal.catalog.checks import TOPICS
from constal.catalog.manifest import Assistant, Route, Topic
from constal.console.settings.controls import Choice, Control, Duration, Flag, Lines, Number, Picks, Text
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section
from constal.sdk.values import Json
from runs import registry

_LEVELS = {
    "faq": "FAQ: documents only",
    "grounded": "Grounded: also this customer's account",
    "task": "Task: also confirmed writes",
}
_HANDLING = {"handoff": "Hand off", "hold": "Hold the reply for staff", "ignore": "Answer as usual"}
_TEAM = "The team's name, by which the inbox can be filtered."


def _assistant(place: Place) -> Iterator[Group]:
    bindings = place.manifest.deployments[place.path[1]].bindings
    models = [
        name
        for name, binding in bindings.items()
        if name != "model" and any(place.manifest.resources[to.resource].kind == "model" for to in binding.targets)
    ]
    order = "Model bindings to try in order when the first is down. The local model always comes last."
    basics = {
        "level": Choice("Level", _LEVELS, "A request that needs more is handed off."),
        "hold_replies": Flag("Hold every reply", "Staff send, reword or refuse each one, under Approvals."),
        "fallbacks": Picks("Fallback models", models, order, others="Other bindings"),
    }
    yield Group("", basics)
    rest = "Seconds that a message with no closing punctuation waits for the rest, from 0 to 10."
    times = {
        "fragment_seconds": Number("Wait for fragments", rest, required=True),
        "claim_seconds": Duration("Time to claim", "After it, a handoff escalates to a ticket.", required=True),
        "idle_seconds": Duration("Close when quiet for", "A later message opens a linked conversation.", required=True),
    }
    yield Group("Times", times)
    for name in TOPICS:
        title = name.replace("-", " ")
        controls = {f"topics.{name}.{key}": control for key, control in _handling(built_in=True).items()}
        yield Group(f"Built-in topic: {title}", controls, folded=not place.value(f"topics.{name}"))


def _handling(*, built_in: bool) -> dict[str, Control]:
    label = "More example phrases" if built_in else "Example phrases"
    return {
        "then": Choice("When it is raised", _HANDLING, default="handoff"),
        "queue": Text("Queue", f"{_TEAM} Empty is anyone."),
        "examples": Lines(label, "What a customer might say, one on each line.", rows=4, required=not built_in),
    }


def _topic(place: Place) -> Iterator[Group]:
    yield Group("", _handling(built_in=place.path[-1] in TOPICS))


def _route(place: Place) -> Iterator[Group]:
    agents, tools = registry.configured(), place.manifest.deployments[place.path[1]].tools
    about = Text("Description", "The requests that belong here. Then fill in one of the three below.", required=True)
    yield Group("", {"description": about})
    yield Group("To a team", {"queue": Text("Queue", _TEAM)})
    told = Text("Instructions", "Added to the deployment's, for the support agent.", rows=4)
    yield Group("To a specialist", {"instructions": told})
    child = {
        "agent": Choice("Agent", [name for name, _ in agents], blank="None"),
        "version": Choice("Version", [version for _, version in agents]),
    }
    yield Group("To a child agent", child)
    allowed = Picks("Tools", list(tools), "With none ticked, it has all.", others="Other tools")
    yield Group("What a specialist or child may use", {"tools": allowed})


def _listed(place: Place) -> Json:
    deployment = place.manifest.deployments[place.path[1]]
    topics = deployment.assistant.topics.items()
    return {
        "deployment": place.path[1],
        "topics": [(name, topic, _HANDLING[topic.then]) for name, topic in topics if name not in TOPICS],
        "routes": deployment.assistant.routes.items(),
        "triages": deployment.agent == "triage",
    }


_ASSISTANT = "deployments/*/assistant"
ASSISTANT = Section("assistant", _ASSISTANT, Assistant, _assistant, stays=True, extra=_listed, template="assistant")
TOPIC = Section("topic", f"{_ASSISTANT}/topics/*", Topic, _topic, "Such as wholesale.", listed_at=3)
ROUTE = Section("route", f"{_ASSISTANT}/routes/*", Route, _route, "Such as complaints.", listed_at=3)
