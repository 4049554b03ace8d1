"""Web pages in Chromium, for a site that has no API. Playwright is imported on first use."""

import asyncio
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar

from constal.adapters.browser.tasks import OPERATIONS, Route, Settings, SignIn, Task
from constal.adapters.credentials import NotSent
from constal.sdk.adapter import Call, Done, Outcome, Refused
from constal.sdk.values import Json

if TYPE_CHECKING:
    from constal.adapters.browser.driver import Driver


class Browser:
    operations: ClassVar[dict[str, Json]] = OPERATIONS

    def __init__(self, tenant: str, settings: Json) -> None:
        self._settings = Settings.model_validate(settings)
        self._driver: Driver | None = None

    def check(self, route: Json, arguments: list[str]) -> None:
        Route.model_validate(route).check(arguments, self._settings.origins)

    def sends_key(self, route: Json) -> bool:
        return False

    async def call(self, call: Call) -> Outcome:
        try:
            task = Route.model_validate(call.route).task(call.arguments, self._settings.origins)
        except NotSent as error:
            return error.outcome
        if task.control and call.key is None:
            return Refused("This operation presses a control, so it cannot be classified as read-only.")
        return await self._run(call, task, self._settings.sign_in)

    async def probe(self, secret: str | None, auth: Json) -> Outcome:
        form = self._settings.sign_in
        url = form.url if form else self._settings.origins[0]
        outcome = await self._run(Call("probe", {}, {}, secret, auth=auth), Task(url), None)
        untried = " Signing in sends a form, so it was not tried." if form else ""
        return Done(f"Chromium opened {url}.{untried}") if isinstance(outcome, Done) else outcome

    async def aclose(self) -> None:
        if self._driver:
            await self._driver.aclose()

    async def _run(self, call: Call, task: Task, sign_in: SignIn | None) -> Outcome:
        if self._driver is None:
            if find_spec("playwright") is None:
                return Refused("The browser needs Playwright. Install it with: pip install 'constal[browser]'")
            module = await asyncio.to_thread(import_module, "constal.adapters.browser.driver")
            self._driver = self._driver or module.Driver(self._settings)
        return await self._driver.run(call, task, sign_in)
