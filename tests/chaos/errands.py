"""What a chaos run asks for. The seed fixes all of it; only the timing is the machine's."""

import random
from dataclasses import dataclass, field

EFFECTS = ("idempotent", "reconcilable", "non-idempotent")
RACE_SECONDS = 0.6


@dataclass
class Errand:
    """One event. Its run reads, perhaps waits for a token, and then makes its writes in parallel."""

    ref: str
    writes: dict[str, str]
    """Each write's own reference, and its effect class."""
    think: float = 0
    delegated: bool = False
    """Whether a child run makes the writes."""
    answers: tuple[float, ...] = ()
    """When each rival answers its token, in seconds after the service heard of it."""
    declined: bool = False
    deliveries: int = 1
    freeze: bool = False

    @property
    def request(self):
        names = ("ref", "writes", "think", "delegated", "freeze")
        return {name: getattr(self, name) for name in names} | {"raced": bool(self.answers)}


@dataclass
class Visit:
    """A conversation of one or two errands, or a single errand started without one."""

    errands: list[Errand]
    conversation: bool = False
    customer: str | None = None


@dataclass
class Told:
    """What the callers were told."""

    acknowledged: set[str] = field(default_factory=set)
    answers: dict[str, dict[str, bool]] = field(default_factory=dict)
    """For each raced errand, whether each rival's answer was accepted."""


def plan(runs, seed):
    dice, visits, made = random.Random(seed), [], 0
    while made < runs:
        conversation = dice.random() < 0.2
        count = min(dice.choice((1, 2)) if conversation else 1, runs - made)
        errands = [_errand(f"e{made + n}", dice, conversation) for n in range(count)]
        # Few customers, so that batches on different workers want the same customer's lock.
        customer = f"c{dice.randrange(20)}" if not conversation and dice.random() < 0.4 else None
        visits.append(Visit(errands, conversation, customer))
        made += count
    return visits


def _errand(ref, dice, conversation):
    return Errand(
        ref,
        {f"{ref}.{n}": dice.choice(EFFECTS) for n in range(dice.choice((1, 1, 1, 2)))},
        think=dice.randrange(30) / 100,
        delegated=dice.random() < 0.1,
        answers=tuple(dice.uniform(0, 1.5 * RACE_SECONDS) for _ in range(2)) if dice.random() < 0.15 else (),
        declined=conversation and dice.random() < 0.1,
        deliveries=dice.choice((1, 1, 1, 2, 3)),
    )
