"""The whole journey with marker values, through real processes. Then no file, log or Redis command holds one."""

import base64
import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx2
import jwt
import pytest

from constal.demo.shop.app import Config, create_app
from tests.cluster.clients import frames_until, listening
from tests.cluster.rig import Cluster
from tests.privacy import marked_shop
from tests.processes import ROOT, Customer, Demo, constal, environment
from tests.servers import serving, until

AGENTS, CUSTOMER = marked_shop.__name__, "cust-xylqo"
CLAIMS = {"name": "Zorvath Quellin", "email": "zq@vexmoor.example"}
MARKERS = ["xylqo", "zorvath", "quellin", "vexmoor", "glorpish", "plinthy", "wugglet", "snarfle", "blivetry", "krellik"]
CARD = "4111 1111 1111 1111"
ENDED = {"completed", "failed", "parked"}
pytestmark = pytest.mark.timeout(400)


async def quoting_provider(scope, receive, send):
    """It refuses each request, and quotes it."""
    asked = (await receive())["body"].decode()
    await send({"type": "http.response.start", "status": 400, "headers": [(b"content-type", b"application/json")]})
    said = json.loads(asked)["messages"][-1]
    await send({"type": "http.response.body", "body": json.dumps({"error": {"message": f"Bad: {said}"}}).encode()})


def set_up(home, variables, *arguments):
    command, env = [sys.executable, "-m", AGENTS, *arguments], environment(home, **variables)
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def signed_in(web, channel, customer):
    claims = CLAIMS | {"sub": customer, "aud": channel, "exp": time.time() + 600}
    return Customer(web.url, channel, jwt.encode(claims, marked_shop.SECRET, "HS256"))


def a_customer_is_served(web, api):
    maya = signed_in(web, "shop-web", "maya")
    with listening(web, maya) as live:
        maya.say(f"Where is order A-1001? I am Zorvath, of 4 Plinthy Row, and I paid with {CARD}")
        assert "A-1001" in frames_until(live, 120, role="assistant")[-1]["text"]
    maya.say("Refund $400 on order A-1001 because the tent is glorpish")
    maya.answer(maya.next("confirmation"), {"approved": True}).raise_for_status()
    [wait] = until(lambda: api.get("/approvals").json()["items"])
    assert "glorpish" in str(wait)
    api.post(f"/approvals/{wait['id']}/decision", json={"answer": {"approved": True, "note": "Wugglet saw it"}})
    maya.next("receipt")
    maya.say("I want to talk to a person")
    maya.next("handoff")
    return maya


def staff_take_over(web, maya):
    with httpx2.Client(base_url=f"{web.url}/console", trust_env=False, timeout=60) as console:

        def submit(path, **form):
            token = re.search('name="csrfmiddlewaretoken" value="(\\w+)"', console.get(page).text)[1]
            assert console.post(path, data=form | {"csrfmiddlewaretoken": token}).status_code == 302

        page = "/sign-in/"
        submit(page, login=marked_shop.ADMIN, password=marked_shop.PASSWORD)
        page = f"/conversations/{maya.id}/"
        assert "Zorvath" not in console.get(page).text
        submit(f"{page}claim/")
        submit(f"{page}reply/", event_id="1", text="Snarfle will call you, Zorvath")
        submit(f"{page}reveal/", reason="Blivetry asked")
        assert "Plinthy" in console.get(page).text
    maya.next("message", role="staff")


def errors_quote_their_input(web, api):
    for channel in ("hosted", "careless"):
        customer = signed_in(web, channel, CUSTOMER)
        customer.say("Tell me about Krellik", event_id="wugglet").raise_for_status()
        until(lambda c=customer: {r["status"] for r in api.get(f"/runs?session={c.id}").json()["items"]} & ENDED, 120)
    assert customer.http.post("/messages", json={"text": ["Krellik"]}).status_code == 422
    assert httpx2.get(f"{web.url}/krellik?name=Zorvath", trust_env=False).status_code == 404
    exported = api.post("/customers/export", json={"customer": CUSTOMER, "reveal": True, "reason": "Blivetry"}).json()
    hosted, careless = (json.dumps(session) for session in exported["sessions"])
    assert "HTTP 400" in hosted and re.search("invalid literal[^}]*Krellik", careless)


def journey(web, key):
    headers = {"Authorization": f"Bearer {key}"}
    with httpx2.Client(base_url=f"{web.url}/api/v1", headers=headers, trust_env=False, timeout=60) as api:
        maya = a_customer_is_served(web, api)
        staff_take_over(web, maya)
        errors_quote_their_input(web, api)
    return maya.id


def found(data, wanted=(*MARKERS, CARD)):
    lowered = data.lower()
    return {marker for marker in wanted if marker.encode() in lowered}


def search(folders, session):
    """The markers in each file. The session's id, which is stored in the clear, shows that the search can find."""
    files = [file for folder in folders for file in Path(folder).rglob("*") if file.is_file()]
    hits = {}
    for file in files:
        with suppress(FileNotFoundError):
            hits[file] = found(file.read_bytes(), (*MARKERS, CARD, session))
    assert any(session in markers for markers in hits.values())
    return {file.name: markers - {session} for file, markers in hits.items() if markers - {session}}


def test_the_embedded_installation_keeps_no_marker(tmp_path):
    variables = {"CONSTAL_AGENTS": AGENTS}
    with serving(quoting_provider) as provider, closing(Demo(tmp_path, **variables)) as demo:
        session = journey(
            demo, set_up(tmp_path, variables, demo.details["shop_url"], demo.details["shop_key"], provider)
        )
        # The shop's database is the outside service's.
        assert [name for name in search([tmp_path], session) if not name.startswith("shop.sqlite3")] == []

        def command(*arguments):
            return constal(tmp_path, "customer", *arguments, CUSTOMER, "--tenant", "shop", **variables)

        redacted = command("export").stdout
        assert len(json.loads(redacted)["sessions"]) == 2 and found(redacted.encode(), MARKERS[:4]) == set()
        assert "Zorvath" in command("export", "--reveal", "--reason", "Blivetry").stdout
        assert "Conversations and cases: 2" in command("erase").stdout


@contextmanager
def monitoring(redis):
    """Yields what Redis is sent, which is complete once the block ends."""
    heard = bytearray()

    def listen():
        while b"the-end" not in heard[-70_000:]:
            heard.extend(connection.recv(65536) or b"the-end")

    with socket.create_connection(("127.0.0.1", redis.port)) as connection, ThreadPoolExecutor(1) as pool:
        connection.sendall(b"MONITOR\r\n")
        assert connection.recv(5) == b"+OK\r\n"
        listener = pool.submit(listen)
        try:
            yield heard
        finally:
            redis.client.echo("the-end")
            listener.result()


def decoded(traffic):
    """Celery writes a message's body in base64."""
    words = re.findall(rb"[A-Za-z0-9+/]{16,}={0,2}", traffic)
    return b"\n".join(base64.b64decode(word[: len(word) // 4 * 4]) for word in words)


def test_a_cluster_keeps_no_marker_and_sends_none_through_redis(tmp_path):
    shop = create_app(Config(tmp_path / "shop.sqlite3", "shop-key", marked_shop.SECRET, "", "shop-web", ""))
    with serving(quoting_provider) as provider, serving(shop) as shop_url, Cluster(AGENTS) as cluster:
        with monitoring(cluster.redis) as traffic:
            cluster.add_web()
            cluster.add_worker()
            key = set_up(cluster.home(), cluster.variables, shop_url, "shop-key", provider)
            cluster.wait_until_ready()
            session = journey(cluster.webs[0], key)
        assert session.encode() in traffic and found(traffic + decoded(bytes(traffic))) == set()
        [(data,)] = cluster.query("SHOW data_directory")
        assert search([cluster.folder, Path(data).parent], session) == {}
