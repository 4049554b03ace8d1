import asyncio
import gzip
import socket

import httpx2
import pytest

from constal.lib import outbound
from tests.servers import serving


class Site:
    def __init__(self):
        self.requests = []
        self.crowd = asyncio.Barrier(300)

    async def __call__(self, scope, receive, send):
        self.requests.append(scope)
        status, headers, body = {
            "/moved": (302, [(b"location", b"/")], b""),
            "/cookie": (200, [(b"set-cookie", b"customer=ann; Path=/")], b""),
            "/plain": (200, [], b"x" * 5000),
            "/zipped": (200, [(b"content-encoding", b"gzip")], gzip.compress(b"x" * 5000)),
        }.get(scope["path"], (200, [], b"hello"))
        if scope["path"] == "/crowd":
            await self.crowd.wait()
        await send({"type": "http.response.start", "status": status, "headers": headers})
        for _ in range(20 if scope["path"] == "/drip" else 0):
            await send({"type": "http.response.body", "body": b".", "more_body": True})
            await asyncio.sleep(0.03)
        await send({"type": "http.response.body", "body": body})


@pytest.fixture
def site():
    site = Site()
    with serving(site) as site.url:
        yield site


def get(*urls, **options):
    async def run():
        async with outbound.client(**{"timeout": 10, "allow_private": True, **options}) as client:
            return [await client.get(url) for url in urls][-1]

    return asyncio.run(run())


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_global_addresses_are_public(address):
    assert outbound.is_public(address)


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("192.0.0.100", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
        *("::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1", "ff0e::1", "2001:db8::1", "2001::1"),
        *("::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::"),
    ],
)
def test_other_addresses_are_not(address):
    assert not outbound.is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_private_address_is_refused_before_anything_is_sent(site, host):
    with pytest.raises(outbound.PrivateAddress):
        get(site.url.replace("127.0.0.1", host), allow_private=False)
    assert site.requests == []


def test_a_name_is_resolved_once_and_the_checked_address_is_used(site, monkeypatch):
    asked = []

    def resolve(host, port, *args, **kwargs):
        asked.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(outbound, "is_public", lambda address: address == "127.0.0.1")
    assert get(site.url.replace("127.0.0.1", "shop.test"), allow_private=False).text == "hello"
    assert asked == ["shop.test"]
    assert dict(site.requests[0]["headers"])[b"host"].startswith(b"shop.test:")


def test_a_redirect_is_not_followed(site):
    assert get(f"{site.url}/moved").status_code == 302
    assert len(site.requests) == 1


def test_a_connection_is_reused_but_its_cookies_are_not(site):
    get(f"{site.url}/cookie", site.url)
    first, second = site.requests
    assert first["client"] == second["client"]
    assert b"cookie" not in dict(second["headers"])


@pytest.mark.parametrize("path", ["/plain", "/zipped"])
def test_the_size_limit_counts_the_decompressed_body(site, path):
    assert get(site.url + path, max_bytes=5000).content == b"x" * 5000
    with pytest.raises(outbound.TooLarge):
        get(site.url + path, max_bytes=4999)


def test_the_time_limit_covers_a_body_that_keeps_dripping(site):
    with pytest.raises(httpx2.ReadTimeout):
        get(f"{site.url}/drip", timeout=0.3)


def test_hundreds_of_calls_are_in_flight_at_once(site):
    async def run():
        async with outbound.client(timeout=60, allow_private=True) as client:
            return await asyncio.gather(*(client.get(f"{site.url}/crowd") for _ in range(site.crowd.parties)))

    assert {response.text for response in asyncio.run(run())} == {"hello"}
