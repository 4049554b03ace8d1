from collections.abc import Sequence
from dataclasses import dataclass

from constal.sdk.tools import within
from constal.sdk.values import EffectClass


@dataclass(frozen=True)
class Grant:
    """What a tool or child may use. Grants only accumulate, and a call must pass all of them. None is no bound."""

    holder: str
    needs: Sequence[str] | None = None
    tools: Sequence[str] | None = None
    ceiling: EffectClass = "non-idempotent"
    tool: str | None = None

    def reaches(self, binding: str) -> bool:
        return self.needs is None or any(need.partition(".")[0] == binding for need in self.needs)

    def offers(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools

    def refusal(self, binding: str, operation: str, effect: EffectClass) -> str | None:
        if self.needs is not None and not {binding, f"{binding}.{operation}"} & set(self.needs):
            return f"{self.holder} was not given {binding}.{operation}. Declare it in `needs` or `bindings`."
        if not within(effect, self.ceiling):
            return f'{self.holder} has the ceiling effect="{self.ceiling}", but {binding}.{operation} is {effect}.'
        return None
