from collections.abc import Iterator

from constal.catalog.manifest import DeploymentSpec, QueueSpec, ToolConfig
from constal.console.settings.controls import Choice, Column, Duration, Lines, Number, Pairs, Picks, Text
from constal.console.settings.forms import common
from constal.console.settings.layout import Group
from constal.console.settings.parts import Place, Section
from runs import registry


def _deployment(place: Place) -> Iterator[Group]:
    agents = registry.configured()
    instructions = Text("Instructions", "What the model is told before every conversation.", rows=12)
    yield Group("", {"instructions": instructions})
    running = {
        "agent": Choice("Agent", [name for name, _ in agents], "The built-in support agent needs no code."),
        "version": Choice("Version", [version for _, version in agents]),
        "queue": Choice("Queue", ["default", *place.manifest.queues]),
        "confirmation_timeout": Duration("Time to confirm", "How long a card or form stays open.", required=True),
    }
    yield Group("How it runs", running, folded=place.is_new)
    limits = {
        "limits.rounds": Number("Model rounds", required=True),
        "limits.tool_calls": Number("Tool calls", required=True),
        "limits.tokens": Number("Tokens", required=True),
        "limits.cost": Number("Cost", "In US dollars.", required=True),
        "limits.seconds": Duration("Working time", "In models and Python tools. Waiting is free.", required=True),
    }
    yield Group("What one run may spend", limits, folded=place.is_new)


def _tool(place: Place) -> Iterator[Group]:
    deployment = place.manifest.deployments[place.path[1]]
    operations = common.reachable(place.manifest, deployment)
    operation = operations.get(place.value("operation"))
    basics = {
        "operation": Choice("Operation", common.labelled(operations)),
        "description": Text("Description", "Tells the model what it does and when to use it.", rows=2, required=True),
        "examples": Lines("Examples", "What a customer might say, one on each line.", rows=4),
    }
    yield Group("", basics)
    results = common.field_paths(operation.output) if operation else []
    result = {
        "fields": Picks("Fields that the model sees", results, "With none ticked, it sees all.", others="Other fields"),
        "display": Text("Display", f"A result in words, a line for each item. {common.TEMPLATE}"),
        "empty": Text("When there is no result"),
    }
    yield Group("Result", result)
    slots = [f"{{args.{name}}}" for name in (operation.arguments.get("properties", ()) if operation else ())]
    slots += [f"{{{name}.field}}" for name in deployment.policy.lookups]
    lines = "Shown above the arguments, which always appear. A policy lookup can supply a name, as in {order.summary}."
    card = {
        "card.text": Text(
            "Card text",
            f"Slots: {', '.join(slots) or '{args.name}'}. Add a currency as in {{args.amount:USD}}.",
            rows=2,
        ),
        "card.fields": Pairs("Card lines", lines, name=Column("Label"), text=Column("Text")),
    }
    yield Group("Confirmation card", card, folded=bool(operation and not operation.writes and not place.value("card")))
    choices = Pairs(
        "Lists to choose from",
        "When the customer is asked for an argument, a read supplies the options.",
        argument=Column("Argument", suggested=list(operation.arguments.get("properties", ())) if operation else []),
        operation=Column("Read", common.reads(operations)),
        value=Column("Value field"),
        label=Column("Option text"),
    )
    yield Group("Forms", {"choices": choices}, folded=not place.value("choices"))


def _queue(place: Place) -> Iterator[Group]:
    controls = {
        "concurrency": Number("Runs at once", "Across all workers. Empty is no limit."),
        "rate": Number("Runs in each period", "Started or resumed. Empty is no limit."),
        "period": Duration("Period", required=True),
        "backlog": Number("Backlog", "Runs waiting to execute, past which new messages are refused.", required=True),
    }
    yield Group("", controls)


DEPLOYMENT = Section(
    "deployment", "deployments/*", DeploymentSpec, _deployment, "Such as support.", stays=True, template="deployment"
)
TOOL = Section(
    "tool",
    "deployments/*/tools/*",
    ToolConfig,
    _tool,
    "What the model calls it, such as refund.",
    start=lambda query: {"operation": query.get("operation")},
)
QUEUE = Section("queue", "queues/*", QueueSpec, _queue, "Name it default to limit the default queue.")
