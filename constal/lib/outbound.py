"""The one place that makes HTTP clients, so that every outbound call passes the same guard."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from functools import cache, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Annotated, TypeVar

import httpcore2
import httpx2
from pydantic import AfterValidator, AnyHttpUrl

MAX_BYTES = 2 * 1024 * 1024
# Many servers close a connection that has been idle for 5 s, and some after 2 s. A write sent just as
# that happens has an unknown outcome, so we let go first.
_IDLE_SECONDS = 1.5
_IDLE_CONNECTIONS = 100

_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Python before 3.11.10 calls most of it global.

_T = TypeVar("_T")
_tls = cache(httpx2.create_ssl_context)


class PrivateAddress(httpx2.ConnectError):
    """The host has no public address. Nothing was sent."""


class TooLarge(httpx2.TransportError):
    """The response's body passed the size limit."""


def client(*, timeout: float, allow_private: bool = False, max_bytes: int = MAX_BYTES) -> httpx2.AsyncClient:
    """A client that is safe to share between customers: it keeps no cookies, follows no redirects and never retries.

    `timeout` covers a whole call, to the last byte, and `max_bytes` counts the body after decompression.
    ConnectError and ConnectTimeout prove that nothing was sent. No other error does.
    """
    network = httpcore2.AnyIOBackend() if allow_private else _PublicNetwork()
    return httpx2.AsyncClient(
        transport=_Transport(network, timeout, max_bytes),
        timeout=timeout,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        follow_redirects=False,
        trust_env=False,  # A proxy would connect to addresses that we never saw.
    )


def is_public(address: str) -> bool:
    """Whether an IP address is on the public internet. One that wraps an IPv4 address is judged by that."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        wrapped = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        return is_public(str(wrapped)) if wrapped else ip in _IPV6_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _endpoint(text: str) -> str:
    url = AnyHttpUrl(text)
    if url.username or url.password or url.query is not None or url.fragment is not None:
        raise ValueError("the address must have no user name, password, query or fragment")
    return str(url)


def base_url(text: str) -> str:
    return _endpoint(text).rstrip("/")


Endpoint = Annotated[str, AfterValidator(_endpoint)]
"""A setting that holds an http or https address which is called as it is."""
BaseUrl = Annotated[str, AfterValidator(base_url)]
"""A setting that holds an http or https address to which paths are added."""


class _PublicNetwork(httpcore2.AnyIOBackend):
    """Resolves a name once and connects to the very address that it checked, so DNS cannot change in between."""

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            async with asyncio.timeout(timeout):
                *others, last = await _public_addresses(host, port)
                for address in others:
                    with suppress(httpcore2.ConnectError, httpcore2.ConnectTimeout):
                        return await super().connect_tcp(address, port, timeout and timeout / 3)
                return await super().connect_tcp(last, port)
        except TimeoutError:
            raise httpx2.ConnectTimeout("No connection within the time limit.") from None


async def _public_addresses(host: str, port: int) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise httpx2.ConnectError(f"{host} could not be resolved.") from error
    addresses = [address for *_, target in found if is_public(address := str(target[0]))]
    if not addresses:
        raise PrivateAddress(f"{host} is a private address.")
    return addresses


class _Pool(httpx2.AsyncHTTPTransport):
    """httpx2's own transport on a network of our choice, for which its constructor has no parameter."""

    def __init__(self, network: httpcore2.AsyncNetworkBackend) -> None:
        self._pool = httpcore2.AsyncConnectionPool(_tls(), keepalive_expiry=_IDLE_SECONDS, network_backend=network)


class _Transport(httpx2.AsyncBaseTransport):
    """Applies the limits, and lends each call a pool to itself.

    A pool scans all its connections as each call starts and ends, so one shared pool slows down as calls pile up.
    """

    def __init__(self, network: httpcore2.AsyncNetworkBackend, timeout: float, max_bytes: int) -> None:
        self._network = network
        self._timeout = timeout
        self._max_bytes = max_bytes
        self._idle: list[_Pool] = []
        self._closed = False

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        deadline = asyncio.get_running_loop().time() + self._timeout
        # TCP and TLS each get this long, so both give up before the deadline and are reported as never sent.
        request.extensions["timeout"] = {"connect": min(self._timeout / 3, 10)}
        pool = self._idle.pop() if self._idle else _Pool(self._network)
        response = await _before(deadline, pool.handle_async_request(request))
        headers = response.headers.copy()
        if headers.pop("Content-Encoding", None):
            headers.pop("Content-Length", None)
        body = _Body(response, deadline, self._max_bytes, partial(self._take_back, pool))
        return httpx2.Response(response.status_code, headers=headers, stream=body, extensions=response.extensions)

    async def _take_back(self, pool: _Pool) -> None:
        if self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
            await pool.aclose()
        else:
            self._idle.append(pool)

    async def aclose(self) -> None:
        self._closed = True
        while self._idle:
            await self._idle.pop().aclose()


class _Body(httpx2.AsyncByteStream):
    """A response's body, decompressed here so that the limit counts what will be held in memory."""

    def __init__(
        self, response: httpx2.Response, deadline: float, max_bytes: int, on_close: Callable[[], Awaitable[None]]
    ) -> None:
        self._response = response
        self._deadline = deadline
        self._max_bytes = max_bytes
        self._on_close = on_close

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async with aclosing(self._response.aiter_bytes()) as chunks:
            while (chunk := await _before(self._deadline, anext(chunks, None))) is not None:
                size += len(chunk)
                if size > self._max_bytes:
                    raise TooLarge(f"The response is larger than {self._max_bytes:,} bytes.")
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
        await self._on_close()


async def _before(deadline: float, work: Awaitable[_T]) -> _T:
    try:
        async with asyncio.timeout_at(deadline):
            return await work
    except TimeoutError:
        raise httpx2.ReadTimeout("No complete response within the time limit.") from None
