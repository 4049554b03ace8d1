"""Carries a page's requests through the outbound guard, since Chromium has no network of its own."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from playwright.async_api import Error, Page, Request, Route

from constal.adapters import failures
from constal.adapters.browser.tasks import Task, origin_of
from constal.sdk.adapter import Refused
from constal.sdk.values import Json

_MAX_REQUESTS = 300
_MAX_BYTES = 64 * 1024 * 1024
_MAX_REDIRECTS = 10
_AT_ONCE = 8
_QUIET_SECONDS = 0.2
_READS = ("GET", "HEAD")
_EMBEDDED = ("image", "font", "stylesheet", "script", "media")
_PER_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "keep-alive", "upgrade"}
_OFF_LIST = "The page leads to a site that this browser may not visit."


class _Blocked(Exception):
    pass


@dataclass
class Write:
    request: tuple[str, str, bytes | None]
    status: int | None = None

    def shown(self) -> Json:
        return {"method": self.request[0], "url": self.request[1].partition("?")[0], "status": self.status}


class Relay:
    """Serves one page. Until `arm`, and after `disarm`, only GET and HEAD leave."""

    def __init__(self, page: Page, client: httpx2.AsyncClient, origins: tuple[str, ...], headers: Json) -> None:
        self._page, self._client, self._origins, self._credential = page, client, origins, headers
        self._task: Task | None = None
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._carrying: set[asyncio.Task[httpx2.Response]] = set()
        self._requests = self._bytes = self._redirects = 0
        self._moving = self._closed = False
        self.status = 0
        """Of the page's own document."""
        self.redirected = False
        """Whether the page's own document only stands for a redirect."""
        self.problem: Refused | None = None
        """Why the page's last navigation was not carried."""
        self.writes: list[Write] = []
        self.answered = self.blocked_writes = 0

    def arm(self, task: Task) -> None:
        self._task, self.answered, self.blocked_writes = task, 0, 0

    def disarm(self) -> None:
        self._task = None

    def close(self) -> None:
        self._closed = True
        for task in self._carrying:
            task.cancel()

    async def quiet(self, seconds: float) -> None:
        """Wait until the page has stopped asking for things, or for this long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                seen = -1
                while seen != self._requests or self._carrying or self._moving:
                    seen = self._requests
                    await asyncio.sleep(_QUIET_SECONDS)

    async def arrived(self) -> None:
        """Wait until the page's own navigation has no redirect left to follow."""
        while self._moving:
            await asyncio.sleep(0.02)

    async def handle(self, route: Route) -> None:
        with suppress(Error):  # The page may be gone by now.
            request = route.request
            own = self._in_main_frame(request) and request.is_navigation_request()
            try:
                response = await self._fetch(request, await request.all_headers())
                headers, moves = self._answer(request, response)
            except (_Blocked, httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
                if own:
                    self.problem, self._moving = _problem(error), False
                await route.abort("aborted")  # Any other cause would replace the page with Chromium's error page.
                return
            status, body = (200, b"<!doctype html>") if moves else (response.status_code, response.content)
            if own:
                self.status, self.problem, self.redirected = status, None, moves
                self._moving = self._moving or moves
            await route.fulfill(status=status, headers=headers, body=body)
            if own:
                self._moving = moves

    def _in_main_frame(self, request: Request) -> bool:
        return self._is_ours(request) and request.frame == self._page.main_frame

    def _is_ours(self, request: Request) -> bool:
        try:
            return request.frame.page == self._page
        except Error:  # A popup's first request has no frame yet.
            return False

    async def _fetch(self, request: Request, headers: dict[str, str]) -> httpx2.Response:
        """Chromium follows a redirect without asking us, so it is never given one."""
        if not self._is_ours(request):
            raise _Blocked("Popups are not opened.")
        method, url, body = request.method, request.url, request.post_data_buffer
        write = None if method in _READS else self._admit(request, (method, url, body))
        headers = {name: value for name, value in headers.items() if name not in _PER_HOP and name[0] != ":"}
        cookies: list[tuple[bytes, bytes]] = []
        for _ in range(_MAX_REDIRECTS):
            response = await self._send(method, url, headers, body)
            if write and write.status is None:
                write.status = response.status_code
            if response.next_request and response.next_request.method not in _READS:
                raise _Blocked("The site asked for the form to be sent again.")
            cookies += [(name, value) for name, value in response.headers.raw if name.lower() == b"set-cookie"]
            if not response.next_request or request.is_navigation_request():
                return _with_cookies(response, cookies if origin_of(url) == origin_of(request.url) else [])
            method, url, body = response.next_request.method, str(response.next_request.url), None
            if origin_of(url) != origin_of(request.url):
                if request.resource_type not in _EMBEDDED:
                    break  # The page would read another origin's answer as its own.
                headers = {name: headers[name] for name in ("accept", "user-agent") if name in headers}
        raise _Blocked("A redirect could not be followed.")

    def _admit(self, request: Request, sent: tuple[str, str, bytes | None]) -> Write:
        task = self._task
        if (
            task is None
            or not self._in_main_frame(request)
            or origin_of(request.url) != origin_of(task.url)
            or (task.posts is not None and httpx2.URL(request.url).path not in task.posts)
            or any(write.request == sent for write in self.writes)  # A page's own retry would repeat the write.
        ):
            self.blocked_writes += 1
            raise _Blocked("The page tried to send data that was not asked for.")
        self.writes.append(Write(sent))
        return self.writes[-1]

    async def _send(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> httpx2.Response:
        if (origin := origin_of(url)) not in self._origins:
            raise _Blocked(_OFF_LIST)
        self._requests += 1
        if self._closed or self._requests > _MAX_REQUESTS:
            raise _Blocked("The page makes too many requests.")
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        request = self._client.build_request(method, url, headers=encoded, content=None if method in _READS else body)
        request.headers.update(self._credential if origin == self._origins[0] else {})
        task = asyncio.create_task(self._carry(request))
        self._carrying.add(task)
        await asyncio.wait([task])
        self._carrying.discard(task)
        if task.cancelled():
            raise _Blocked("The page was closed.")
        return task.result()

    async def _carry(self, request: httpx2.Request) -> httpx2.Response:
        async with self._room:
            if self._bytes > _MAX_BYTES:
                raise _Blocked("The page loads too much.")
            pressed = self._task is not None
            response = await self._client.send(request)
        self._bytes += len(response.content)
        self.answered += pressed and not response.is_error
        return response

    def _answer(self, request: Request, response: httpx2.Response) -> tuple[dict[str, str], bool]:
        """The headers for Chromium, and whether they stand for a redirect, which becomes a new navigation."""
        cookies = {"set-cookie": "\n".join(each)} if (each := response.headers.get_list("set-cookie")) else {}
        if following := response.next_request:
            self._redirects += 1
            if origin_of(target := str(following.url)) not in self._origins:
                raise _Blocked(_OFF_LIST)
            if self._redirects > _MAX_REDIRECTS:
                raise _Blocked("The page redirects too often.")
            if (whole := target.partition("#")[0]) == request.url:
                target = whole  # A new fragment alone would load nothing.
            return cookies | {"content-type": "text/html", "refresh": f"0;url={target}"}, True
        if request.is_navigation_request() and "attachment" in response.headers.get("content-disposition", "").lower():
            raise _Blocked("That address is a download.")
        headers = {name: value for name, value in response.headers.items() if name not in _PER_HOP}
        # Where the site names none, Playwright would let every origin read the answer.
        return {"access-control-allow-origin": origin_of(request.url) or ""} | headers | cookies, False


def _with_cookies(response: httpx2.Response, cookies: list[tuple[bytes, bytes]]) -> httpx2.Response:
    others = [(name, value) for name, value in response.headers.raw if name.lower() != b"set-cookie"]
    response.headers = httpx2.Headers(others + cookies)
    return response


def _problem(error: Exception) -> Refused:
    if isinstance(error, _Blocked):
        return Refused(str(error))
    outcome = failures.of_error(error)
    return outcome if isinstance(outcome, Refused) else Refused(outcome.reason, retryable=True)
