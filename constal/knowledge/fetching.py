"""Requests to one site, within what its robots.txt allows."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from protego import Protego

from constal.knowledge.drafts import LARGEST_FILE, TOO_LARGE, Unreadable
from constal.knowledge.pages import SIGN_IN
from constal.lib import outbound

AGENT = "Constal"
LONGEST_ADDRESS = 1000
_MOST_REDIRECTS = 5
_LONGEST_DELAY = 10
_SIGN_IN_PATH = re.compile(r"/(?:log[-_]?in|sign[-_]?in|sso|o?auth)(?:[/.]|$)", re.IGNORECASE)


class Gone(Unreadable):
    """The site says that the page does not exist, or is not to be read."""


def address(link: str, base: str = "") -> httpx2.URL | None:
    """An absolute web address with no fragment, or None if the link is not one."""
    try:
        url = httpx2.URL(base).join(link.strip()).copy_with(fragment=None)
        url = url.copy_with(raw_path=url.raw_path)
        usable = url.scheme in ("http", "https") and url.host and not url.userinfo and (url.port or 0) < 65536
    except (httpx2.InvalidURL, ValueError):
        return None
    return url if usable and len(str(url)) <= LONGEST_ADDRESS else None


class Site:
    def __init__(self, home: httpx2.URL, client: httpx2.AsyncClient, runner: asyncio.Runner) -> None:
        self._home = home
        self._client = client
        self._runner = runner
        self._robots = Protego.parse("")

    def holds(self, url: httpx2.URL) -> bool:
        return (url.host.removeprefix("www."), url.port) == (self._home.host.removeprefix("www."), self._home.port)

    def read_robots(self) -> None:
        """As RFC 9309 has it, a missing file allows everything and a failing server nothing."""
        response = self._follow(self._home.join("/robots.txt"))
        if response.is_server_error or response.status_code == 429:
            raise Unreadable(f"The site answered {response.status_code} for its robots.txt.")
        if response.is_success:
            self._robots = Protego.parse(response.text[:500_000].lstrip("\ufeff"))

    def get(self, url: httpx2.URL) -> httpx2.Response:
        response = self._follow(url)
        moved = response.headers.get("location", "")[:200] if response.is_redirect else ""
        if response.status_code == 401 or _SIGN_IN_PATH.search(moved.partition("?")[0]):
            raise Unreadable(SIGN_IN)
        if moved:
            raise Unreadable(f"It redirects in a loop or to another site: {moved.partition('?')[0]}")
        if not response.is_success:
            kind = Gone if response.status_code in (404, 410) else Unreadable
            raise kind(f"The site answered {response.status_code}.")
        return response

    def _follow(self, url: httpx2.URL) -> httpx2.Response:
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._request(url)
            target = address(response.headers["location"], str(url)) if response.has_redirect_location else None
            if target is None or not self.holds(target) or _SIGN_IN_PATH.search(target.path):
                break
            url = target
        return response

    def _request(self, url: httpx2.URL) -> httpx2.Response:
        if not self._robots.can_fetch(str(url), AGENT):
            raise Gone("The site's robots.txt does not allow reading it.")
        time.sleep(min(self._robots.crawl_delay(AGENT) or 0, _LONGEST_DELAY))
        try:
            return self._runner.run(self._client.get(url, headers={"User-Agent": AGENT}))
        except outbound.PrivateAddress as error:
            raise Unreadable(f"{error} Allow private addresses for this source to import it.") from None
        except outbound.TooLarge:
            raise Unreadable(TOO_LARGE) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreadable(f"The site could not be reached ({type(error).__name__}).") from None


@contextmanager
def visiting(home: httpx2.URL, allow_private: bool) -> Iterator[Site]:
    # The loop runs only during a request, so the caller can use the database in between.
    with asyncio.Runner() as runner:
        client = outbound.client(timeout=30, allow_private=allow_private, max_bytes=LARGEST_FILE)
        try:
            site = Site(home, client, runner)
            site.read_robots()
            yield site
        finally:
            runner.run(client.aclose())
