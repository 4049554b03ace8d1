"""An agent whose error quotes its input. As a program, this sets up the example shop's tenant and prints an API key."""

import sys
import tempfile
from pathlib import Path

from constal import Context, agent

SECRET, PASSWORD, ADMIN = "s" * 40, "a long enough password", "owner@staff.example"


@agent(id="careless", version="1.0.0")
async def careless(message: str, ctx: Context) -> int:
    async def count(token):
        return int(message)

    return await ctx.step(f"count {message}", count)


def set_up(shop_url, shop_key, provider_url):
    from constal import demo
    from constal.catalog.files import read_manifest
    from constal.catalog.manifest import Manifest
    from constal.knowledge.actions import import_folder
    from constal.tenants import actions, keys
    from runs import deploying, registry

    manifest = read_manifest(Path(demo.__file__).with_name("shop.toml")).model_dump()
    manifest["resources"]["shop"]["settings"]["url"] = shop_url
    manifest["resources"]["hosted"] = {"kind": "model", "settings": {"model": "ollama:any", "url": provider_url}}
    manifest["deployments"] |= {"hosted": {"bindings": {"model": "hosted"}}, "careless": {"agent": "careless"}}
    for name in ("hosted", "careless"):
        manifest["channels"][name] = {"deployment": name, "identity_credential": "shop-identity"}
    deploying.apply(Manifest(**manifest), registry.configured(), {"shop-api": shop_key, "shop-identity": SECRET})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hours.md").write_text("# Opening hours\n\nWe open at nine.\n")
        import_folder("shop", "help", Path(folder))
    admin = actions.add_member("shop", ADMIN, "Owner", "admin", PASSWORD)
    print(keys.create(admin, "test", keys.SCOPES, "admin", ["*"])[1])


if __name__ == "__main__":
    from constal.lib import startup

    startup.prepare()
    set_up(*sys.argv[1:])
