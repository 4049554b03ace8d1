"""One call from start to end, in a browser profile that lasts no longer than the call."""

import asyncio
from contextlib import AbstractAsyncContextManager

from playwright.async_api import BrowserContext, Error

from constal.adapters.browser.chromium import Chromium
from constal.adapters.browser.states import States
from constal.adapters.browser.tasks import Settings, SignIn, Task
from constal.adapters.browser.visit import Visit, opened
from constal.adapters.credentials import Credentials, NotSent, Presented
from constal.lib import outbound
from constal.sdk.adapter import Call, Outcome, Refused, Unknown

_MAX_RESPONSE = 10 * 1024 * 1024


class Driver:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client = outbound.client(
            timeout=settings.timeout, allow_private=settings.allow_private, max_bytes=_MAX_RESPONSE
        )
        self._chromium, self._states, self._credentials = Chromium(), States(), Credentials()

    async def run(self, call: Call, task: Task, sign_in: SignIn | None) -> Outcome:
        state = self._states.get(call)
        visit = outcome = None
        try:
            presented = await self._present(call)
            async with asyncio.timeout(self._settings.timeout), self._chromium.context(state) as context:
                if sign_in and state is None:
                    await self._sign_in(context, call, sign_in, presented)
                async with self._visit(context, presented) as visit:
                    if refusal := await self._load(visit, call, task, presented, bool(sign_in and state)):
                        return refusal
                    outcome = await (visit.act(task) if task.control else visit.read(task))
                    self._states.keep(call, await context.storage_state())
        except NotSent as error:
            if sign_in:  # A page that is not as expected may mean that the site has signed us out.
                self._states.keep(call, None)
            return error.outcome
        except (Error, TimeoutError) as error:
            cause = "The page took too long" if isinstance(error, TimeoutError) else "The page could not be used"
            if outcome is None and visit and visit.pressed:
                return Unknown(f"{cause} after the control was pressed.", visit.evidence())
            return outcome or Refused(f"{cause}.")
        return outcome

    async def aclose(self) -> None:
        self._states.clear()
        await self._chromium.aclose()
        await self._client.aclose()

    def _visit(self, context: BrowserContext, presented: Presented) -> AbstractAsyncContextManager[Visit]:
        return opened(context, self._client, self._settings, presented)

    async def _present(self, call: Call) -> Presented:
        """A secret that a form takes is not sent as a header too."""
        if (form := self._settings.sign_in) and form.password_field:
            return Presented(secrets=(call.secret or "",))
        return await self._credentials.present(call.secret, call.auth)

    async def _load(self, visit: Visit, call: Call, task: Task, presented: Presented, resumed: bool) -> Refused | None:
        refusal, form = await visit.load(task.url), self._settings.sign_in
        sent_back = form and not refusal and visit.is_at(form.url) and not visit.is_at(task.url)
        if visit.status in (401, 403) or sent_back:
            self._states.keep(call, None)
            if resumed:
                return Refused("The site has ended our sign-in.", retryable=True)
            return self._credentials.rejected(presented)
        return refusal

    async def _sign_in(self, context: BrowserContext, call: Call, form: SignIn, presented: Presented) -> None:
        """On a page of its own, of which nothing is read or pictured."""
        given = ((form.username_field, call.auth.get("username")), (form.password_field, call.secret))
        if not all(value for label, value in given if label):
            raise NotSent("Signing in needs a credential of kind basic.")
        task = Task(form.url, form.control, {label: value for label, value in given if label}, form.expect_text)
        async with self._visit(context, presented) as visit:
            if refusal := await visit.load(form.url):
                raise NotSent(f"Could not sign in. {refusal.reason}", retryable=refusal.retryable)
            if await visit.press(task):
                raise NotSent("Could not sign in. The site did not accept our credential.")
            await visit.page.close()
