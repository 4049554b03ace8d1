"""One task on one page: open it, perhaps fill it in and press a control, and report what it shows."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from playwright.async_api import BrowserContext, Error, Locator, Page

from constal.adapters.browser.relay import Relay
from constal.adapters.browser.tasks import Settings, Task, origin_of
from constal.adapters.credentials import NotSent, Presented
from constal.adapters.wire import one_line
from constal.privacy import cards
from constal.sdk.adapter import Done, Outcome, Refused, Unknown
from constal.sdk.values import Json

_MAX_TEXT = 12_000
_MAX_SCREENSHOT = 150 * 1024
_STEP_MS = 15_000
_SETTLE_SECONDS = 3


@asynccontextmanager
async def opened(
    context: BrowserContext, client: httpx2.AsyncClient, settings: Settings, presented: Presented
) -> AsyncIterator["Visit"]:
    page = await context.new_page()
    page.set_default_timeout(_STEP_MS)
    page.on("popup", _close)
    relay = Relay(page, client, settings.origins, presented.headers)
    await context.route("**/*", relay.handle)
    try:
        yield Visit(page, relay, settings, presented)
    finally:
        relay.close()


async def _close(popup: Page) -> None:
    with suppress(Error):
        await popup.close()


class Visit:
    """Playwright's errors quote the page and what was typed, so their words are never passed on."""

    def __init__(self, page: Page, relay: Relay, settings: Settings, presented: Presented) -> None:
        self.page, self._relay, self._settings, self._presented = page, relay, settings, presented
        self._pressed: Task | None = None

    async def load(self, url: str) -> Refused | None:
        try:
            await self.page.goto(url, wait_until="domcontentloaded", timeout=0)
            await self._relay.arrived()
            await self._relay.quiet(_SETTLE_SECONDS)
            await self._relay.arrived()
            await self.page.wait_for_load_state("domcontentloaded")
        except Error:
            return self._relay.problem or Refused("The page could not be opened.")
        if origin_of(self.page.url) not in self._settings.origins or (self._relay.problem and self._relay.redirected):
            return self._relay.problem or Refused("The page left the sites that this browser may visit.")
        if (status := self._relay.status) >= 400:
            cause = "did not accept our credential" if status in (401, 403) else "gave no page"
            return Refused(f"The site {cause} (HTTP {status}).", status == 404, status == 429 or status >= 500)
        return None

    @property
    def status(self) -> int:
        return self._relay.status

    def is_at(self, url: str) -> bool:
        """A site may add a final slash or a query parameter of its own."""
        here, there = httpx2.URL(self.page.url), httpx2.URL(url)
        same = origin_of(self.page.url) == origin_of(url) and here.path.rstrip("/") == there.path.rstrip("/")
        return same and all(here.params.get_list(name) == there.params.get_list(name) for name in there.params)

    async def read(self, task: Task) -> Outcome:
        if not await self._visible(task.element).count():
            return Refused("The page does not have the part that was to be read.", missing=True)
        return Done(await self._observation(task), self.evidence() | await self._screenshot())

    async def act(self, task: Task) -> Outcome:
        if doubt := await self.press(task):
            return Unknown(doubt, self.evidence(False) | await self._screenshot())
        with suppress(Error):
            text = self.page.get_by_text(task.expect_text or "")
            proof = self._visible(task.expect_element) if task.expect_element else text.filter(visible=True)
            await proof.first.scroll_into_view_if_needed(timeout=500)
        return Done(await self._observation(task), self.evidence(True) | await self._screenshot())

    async def press(self, task: Task) -> str | None:
        """Why success is in doubt, if it is. Raises NotSent if nothing was pressed."""
        control = await self._prepare(task)
        self._pressed = task
        self._relay.arm(task)
        try:
            await control.click(no_wait_after=True)
            with suppress(TimeoutError):
                async with asyncio.timeout(task.evidence_timeout):
                    while not await self._succeeded(task) or any(w.status is None for w in self._relay.writes):
                        await asyncio.sleep(0.05)
            await self._relay.quiet(_SETTLE_SECONDS)
        finally:
            self._relay.disarm()
        if not await self._succeeded(task):
            return "The control was pressed, but the page did not show the evidence of success."
        relay = self._relay
        # Many pages announce success before the site has answered, or whatever it answers.
        if relay.status >= 400 or any(
            w.status in (None, 202, 307, 308) or (w.status or 0) >= 400 for w in relay.writes
        ):
            return "The page showed success, but the site did not confirm what the page sent."
        if not relay.answered or (relay.blocked_writes and not relay.writes):
            return "The page showed success, but sent nothing that the site answered."
        return None

    @property
    def pressed(self) -> bool:
        return self._pressed is not None

    def evidence(self, held: bool = False) -> Json:
        found: Json = {"url": self.page.url}
        if task := self._pressed:
            named = {"text": task.expect_text, "element": task.expect_element}
            found |= {
                "pressed": task.control,
                "checked": {kind: value for kind, value in named.items() if value},
                "held": held,
                "requests": [write.shown() for write in self._relay.writes],
            }
        return dict(self._presented.scrub(found | {"blocked_writes": self._relay.blocked_writes}))

    async def _prepare(self, task: Task) -> Locator:
        """Fill in the form, and prove that the control can be pressed and that success would be visible."""
        expected = _plain(task.expect_text or "")
        if expected and any(expected in _plain(str(value)) for value in task.fields.values()):
            raise NotSent("The text that shows success is also typed into the form, so it would prove nothing.")
        self._stay(task)
        for label, value in task.fields.items():
            await _fill(await _only(self.page.get_by_label(label, exact=True), "field", label), label, value)
        name = task.control or ""
        button, link = (self.page.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
        control = await _only(button.or_(link), "button or link", name)
        try:
            await control.click(trial=True)
        except Error:
            raise NotSent(f'"{one_line(name)}" cannot be pressed: it is disabled or covered.') from None
        try:
            early = any(await self._signs(task))
        except Error:
            raise NotSent("The page could not be checked. Is the expected element a CSS selector?") from None
        if early:
            raise NotSent("The page already shows what was to prove success, so nothing was pressed.")
        self._stay(task)
        return control

    def _stay(self, task: Task) -> None:
        if not self.is_at(task.url):
            raise NotSent("The address led to another page, so nothing was pressed.")

    def _visible(self, selector: str) -> Locator:
        return self.page.locator(f"css={selector}").filter(visible=True)

    async def _signs(self, task: Task) -> list[bool]:
        signs = [await self._visible(task.expect_element).count() > 0] if task.expect_element else []
        if task.expect_text:
            signs.append(_plain(task.expect_text) in _plain(await self.page.locator("body").inner_text()))
        return signs

    async def _succeeded(self, task: Task) -> bool:
        try:
            return all(await self._signs(task)) and origin_of(self.page.url) in self._settings.origins
        except Error:  # It is between pages.
            return False

    async def _observation(self, task: Task) -> Json:
        seen = {"url": self.page.url, "title": await self.page.title(), "text": "", "outline": ""}
        if await (part := self._visible(task.element).first).count():
            seen |= {"text": await part.inner_text(), "outline": await part.aria_snapshot()}
        # Scrubbed before it is cut, or the cut could leave part of a secret.
        seen = self._presented.scrub({name: text[: 10 * _MAX_TEXT] for name, text in seen.items()})
        cut = any(len(text) > _MAX_TEXT for text in seen.values())
        return {name: text[:_MAX_TEXT] for name, text in seen.items()} | {"truncated": cut}

    async def _screenshot(self) -> Json:
        """A picture cannot be scrubbed, so there is none of a page that shows the secret or a card."""
        with suppress(Error):
            picture = await self.page.screenshot(type="jpeg", quality=45)
            for frame in self.page.frames:
                for root in await frame.locator("body").all():
                    shown = [await root.inner_text(), await root.aria_snapshot()]
                    if self._presented.scrub(shown) != shown or any(map(cards.find, shown)):
                        return {}
            if len(picture) <= _MAX_SCREENSHOT:
                return {"screenshot": b64encode(picture).decode()}
        return {}


def _plain(text: str) -> str:
    return " ".join(text.split()).casefold()


async def _only(matches: Locator, kind: str, name: str) -> Locator:
    matches = matches.filter(visible=True)
    if (count := await matches.count()) != 1:
        raise NotSent(f'The page has {"more than one" if count else "no"} {kind} named "{one_line(name)}".')
    return matches


async def _fill(field: Locator, label: str, value: Any) -> None:
    """A field that would hold anything but the value that a person was shown is an error."""
    with suppress(Error):
        if isinstance(value, bool):
            await field.set_checked(value)
            return
        if await field.locator("option").count():
            await field.select_option(label=str(value))
            return
        await field.fill(str(value))
        if await field.input_value() == str(value).replace("\r\n", "\n"):
            return
    raise NotSent(f'The field "{one_line(label)}" does not take that value.')
