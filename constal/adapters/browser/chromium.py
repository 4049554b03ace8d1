"""The Chromium process: started on first use, given no network of its own, and stopped when idle."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, async_playwright

from constal.adapters.credentials import NotSent

_AT_ONCE = 4
_IDLE_SECONDS = 60
_CLOSE_SECONDS = 5
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_ENVIRONMENT = ("PATH", "HOME", "LANG", "TZ", "TMPDIR")
# No host resolves, not even a literal address, and WebRTC gets no UDP. So whatever the relay does not carry fails:
# sockets, workers' and beacons' requests, prefetches and reports.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
)
# This replaces Playwright's own list. The last three would start renderers that no call uses, for every profile.
_UNUSED = (
    "--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,OptimizationHints,PaintHolding,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,ThirdPartyStoragePartitioning,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"
)


class Chromium:
    def __init__(self) -> None:
        self._running: Browser | None = None
        self._stack = AsyncExitStack()
        self._lock = asyncio.Lock()
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._users = 0
        self._idle: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def context(self, state: Any) -> AsyncIterator[BrowserContext]:
        """A profile in memory that holds only these cookies and this storage, and ends with the block."""
        async with self._room:
            self._users += 1
            try:
                context = await (await self._browser()).new_context(
                    storage_state=state,
                    accept_downloads=False,
                    service_workers="block",
                    viewport={"width": 1024, "height": 768},
                )
                try:
                    yield context
                finally:
                    with suppress(Error, TimeoutError):
                        await asyncio.wait_for(context.close(), _CLOSE_SECONDS)
            finally:
                self._users -= 1
                self._cancel_idle()
                self._idle = asyncio.create_task(self._stop_when_idle())

    async def aclose(self) -> None:
        self._cancel_idle()
        async with self._lock:
            await self._stop()

    def _cancel_idle(self) -> None:
        if self._idle:
            self._idle.cancel()

    async def _stop_when_idle(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        async with self._lock:
            if not self._users:
                self._idle = None  # From here it must not be cancelled.
                await self._stop()

    async def _stop(self) -> None:
        self._running = None
        with suppress(Error):
            await self._stack.aclose()

    async def _browser(self) -> Browser:
        async with self._lock:
            if self._running is None or not self._running.is_connected():
                await self._stop()
                self._running = await self._launch()
            return self._running

    async def _launch(self) -> Browser:
        named = os.environ.get("CONSTAL_CHROMIUM")
        if not (program := next(filter(None, map(shutil.which, [named] if named else _PROGRAMS)), None)):
            raise NotSent("Chromium was not found. Install it, or set CONSTAL_CHROMIUM to its path.")
        playwright = await self._stack.enter_async_context(async_playwright())
        # Chromium refuses to start its sandbox as root.
        sandbox = os.geteuid() != 0 and os.environ.get("CONSTAL_CHROMIUM_SANDBOX") != "off"
        try:
            browser = await playwright.chromium.launch(
                executable_path=program,
                args=[*_NO_NETWORK, _UNUSED],
                chromium_sandbox=sandbox,
                env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
            )
        except Error:
            hint = " If this host cannot give it a sandbox, set CONSTAL_CHROMIUM_SANDBOX=off." if sandbox else ""
            raise NotSent(f"Chromium could not be started.{hint}") from None
        self._stack.push_async_callback(browser.close)
        return browser
