"""Seeding the example tenant, and running its shop beside Constal."""

import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.db import connection

from constal.catalog import credentials
from constal.catalog.files import read_manifest
from constal.catalog.manifest import Manifest
from constal.demo.shop.app import ARTICLES, CUSTOMERS, Config, create_app, identity_token
from constal.knowledge.actions import import_folder
from constal.language import embeddings
from constal.lib import home, serving
from constal.lib.errors import Conflict
from constal.operations import default_model
from constal.sdk.values import Json
from constal.tenants.actions import add_member, ensure_tenant
from runs import deploying, registry

_STAFF = {"admin": "Ada Admin", "approver": "Paul Approver", "support": "Sam Support"}
_TOKEN_SECONDS = 7 * 86400
_LOCAL_NOTE = (
    "The local model is answering. It is no language model: it quotes help articles and picks tools. For a real one, "
    "start with CONSTAL_MODEL=anthropic:<model> (or openai:, gemini:, ollama:) and that provider's key."
)


@contextmanager
def running_shop(port: int) -> Iterator[str]:
    """Yields what to tell the person who started it."""
    file = home.path() / "demo.json"
    earlier = json.loads(file.read_text()) if file.exists() else {}
    listener = _shop_listener(earlier.get("shop_url"), port)
    shop_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    config = _seed(f"http://127.0.0.1:{port}", shop_url)
    server = serving.server(create_app(config), lifespan="off")
    thread = threading.Thread(target=server.run, args=([listener],), name="example-shop", daemon=True)
    thread.start()
    details = {
        "url": config.constal_url,
        "channel": config.channel,
        "shop_url": shop_url,
        "shop_key": config.key,
        "staff": earlier.get("staff") or _staff(),
        "customers": [{"id": c.id, "token": identity_token(config, c.id, _TOKEN_SECONDS)} for c in CUSTOMERS],
    }
    home.write_private(file, json.dumps(details, indent=2) + "\n")
    connection.close()
    try:
        yield _welcome(details, config.model_note, file)
    finally:
        server.should_exit = True
        thread.join(5)


def _shop_listener(earlier_url: str | None, port: int) -> socket.socket:
    """The shop keeps its address, because a waiting run is pinned to the resource revision that names it."""
    if earlier_url:
        kept = int(earlier_url.rpartition(":")[2])
        try:
            return serving.listen("127.0.0.1", kept)
        except Conflict:
            raise Conflict(
                f"The example shop's port, {kept}, is in use. Free it, or start a new demo with another CONSTAL_HOME."
            ) from None
    with suppress(Conflict, OverflowError):
        return serving.listen("127.0.0.1", port + 1)
    return serving.listen("127.0.0.1", 0)


def _seed(url: str, shop_url: str) -> Config:
    manifest = read_manifest(Path(__file__).with_name("shop.toml")).model_dump()
    tenant, [(channel, settings)] = manifest["tenant"], manifest["channels"].items()
    ensure_tenant(tenant, "Example shop")
    keys = {name: credentials.read(tenant, name) or secrets.token_urlsafe(32) for name in ("shop-api", "shop-identity")}
    settings["origins"] = [shop_url, shop_url.replace("127.0.0.1", "localhost")]
    manifest["resources"]["shop"]["settings"]["url"] = shop_url
    note = _LOCAL_NOTE
    if provider := default_model.from_environment():
        manifest["resources"]["model"], keys = provider[0], keys | provider[1]
        note = f"{provider[0].settings['model']} is answering. Unset CONSTAL_MODEL to use the local model."
    deploying.apply(Manifest.model_validate(manifest), registry.configured(), keys)
    embeddings.load()
    import_folder(tenant, "help", ARTICLES, f"{shop_url}/help", name="The shop's articles")
    return Config(home.path() / "shop.sqlite3", keys["shop-api"], keys["shop-identity"], url, channel, note)


def _staff() -> list[Json]:
    staff = [{"role": role, "email": f"{role}@example.com", "password": secrets.token_urlsafe(9)} for role in _STAFF]
    for person in staff:
        add_member("shop", person["email"], _STAFF[person["role"]], person["role"], person["password"])
    return staff


def _welcome(details: Json, note: str, file: Path) -> str:
    lines = [
        "",
        f"  Example shop   {details['shop_url']}",
        f"  Console        {details['url']}/console/",
        "",
        *(
            f"  {person['role'].capitalize():<14} {person['email']:<22} {person['password']}"
            for person in details["staff"]
        ),
        "",
        note,
        f"These details are in {file}. Stop with Ctrl-C.",
    ]
    return "\n".join(lines)
