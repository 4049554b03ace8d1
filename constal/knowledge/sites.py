"""A help site as a source of articles: the pages under an address, or those that a sitemap lists."""

import gzip
import io
import mimetypes
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Set
from pathlib import PurePosixPath

import httpx2
from defusedxml import ElementTree

from constal.knowledge import fetching, formats, pages
from constal.knowledge.drafts import LARGEST_FILE, Reading, Unreadable
from constal.knowledge.fetching import Gone, Site
from constal.lib import canonical

MOST_PAGES = 5000
LARGEST_PAGE = 2 * 1024 * 1024

_SITEMAP = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)\b")
_NOT_ARTICLES = ("image/", "audio/", "video/", "font/", "text/css", "text/javascript", "application/zip")
_SUFFIXES = {
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "text/markdown": ".md",
    "text/plain": ".txt",
}


def read(start: str, allow_private: bool, known: Set[str], progress: Callable[[int, int], None]) -> Iterator[Reading]:
    """`known` holds the addresses of the articles from earlier imports."""
    home = httpx2.URL(start)
    with fetching.visiting(home, allow_private) as site:
        yield from _Crawl(site, home, known, progress).readings()


class _Crawl:
    def __init__(self, site: Site, home: httpx2.URL, known: Set[str], progress: Callable[[int, int], None]) -> None:
        self._site = site
        self._home = home
        self._known = known
        self._progress = progress
        self._folders = {_folder(home)}
        """Links are followed into these. A sitemap's pages need none."""
        self._queue = deque([home])
        self._seen = {str(home)}
        self._texts: dict[str, str] = {}
        """For each address that gave an article, a digest of it."""
        self._distinct: set[str] = set()
        self._complete = True

    def readings(self) -> Iterator[Reading]:
        while self._queue:
            self._progress(len(self._seen) - len(self._queue), len(self._seen))
            yield from self._visit(self._queue.popleft())
        if len(self._seen) >= MOST_PAGES:
            self._complete = False
            yield Reading("Further pages", problem=f"An import follows at most {MOST_PAGES:,} addresses of a site.")
        # A page that nothing leads to any more is gone, unless the one that led to it could not be read.
        self._folders.clear()
        complete = self._complete
        for url in sorted(self._known - self._seen):
            self._progress(len(self._seen), len(self._seen))
            yield from (found for found in self._visit(httpx2.URL(url)) if found.problem or not complete)
        again = [text for url, text in self._texts.items() if url in self._known]
        if len(again) > 1 and len(set(again)) == 1:
            raise Unreadable("Every page now shows the same text, as behind a sign-in or during maintenance.")

    def _visit(self, url: httpx2.URL) -> Iterator[Reading]:
        try:
            found = self._read(url, self._site.get(url))
        except Unreadable as problem:
            if url == self._home:
                raise Unreadable(f"{url}: {problem}") from None
            if not isinstance(problem, Gone):
                self._complete = False
                yield Reading(str(url), problem=str(problem))
            return
        if found and found.problem:
            yield Reading(str(url), problem=found.problem)
        elif found:
            self._texts[str(url)] = text = canonical.digest([(draft.title, draft.text) for draft in found.drafts])
            if text not in self._distinct:
                self._distinct.add(text)
                yield found

    def _read(self, asked: httpx2.URL, response: httpx2.Response) -> Reading | None:
        url, content = response.url, _unzipped(response.content)
        kind = response.headers.get("content-type", "text/html").partition(";")[0].strip().lower()
        name = PurePosixPath(url.path)
        if _SITEMAP.search(content[:2000]):
            if asked == self._home or not self._folders:
                self._folders.clear()
                self._add(_listed(content), str(url), anywhere=True)
            return None
        if "html" not in kind:
            return formats.read(str(url), content, str(url), _SUFFIXES.get(kind, name.suffix.lower() or kind))
        if len(content) > LARGEST_PAGE:
            raise Unreadable(f"It is larger than {LARGEST_PAGE // 1024 // 1024} MB.")
        try:
            page = pages.read(content, name.stem or url.host, response.charset_encoding)
        except RecursionError:
            raise Unreadable("Its HTML is nested too deeply.") from None
        if asked == self._home:
            self._folders.add(_folder(url))
        queued = self._add(page.links, str(fetching.address(page.base, str(url)) or url))
        # A list of links has no text of its own either, but it leads somewhere.
        if page.problem == pages.SIGN_IN or (page.problem and not queued):
            raise Unreadable(page.problem)
        if page.problem:
            return Reading(str(url), problem=page.problem) if str(asked) in self._known else None
        found = formats.reading(str(url), [page.draft], str(url))
        return None if page.noindex or (found.problem and queued and str(asked) not in self._known) else found

    def _add(self, links: tuple[str, ...], base: str, anywhere: bool = False) -> int:
        before = len(self._seen)
        for link in dict.fromkeys(links):
            url = fetching.address(link, base)
            if url is None or str(url) in self._seen or not self._site.holds(url) or len(self._seen) >= MOST_PAGES:
                continue
            inside = anywhere or f"{url.path}/".startswith(tuple(self._folders))
            if inside and not (mimetypes.guess_type(url.path)[0] or "").startswith(_NOT_ARTICLES):
                self._seen.add(str(url))
                self._queue.append(url)
        return len(self._seen) - before


def _folder(url: httpx2.URL) -> str:
    path = PurePosixPath(url.path)
    return str(path.parent if path.suffix and not url.path.endswith("/") else path).rstrip("/") + "/"


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_FILE + 1)
    except (OSError, EOFError, zlib.error):
        raise Unreadable("It is a damaged gzip file.") from None


def _listed(sitemap: bytes) -> tuple[str, ...]:
    try:
        return tuple(place.text or "" for place in ElementTree.fromstring(sitemap.lstrip()).findall("*/{*}loc"))
    except (ElementTree.ParseError, ValueError):
        raise Unreadable("It is not a valid sitemap.") from None
