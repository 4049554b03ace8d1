from pathlib import Path

import pytest

SHOP = Path(__file__).parents[3] / "constal/demo/shop.toml"


@pytest.fixture
def staff(tenant):
    from constal.tenants.actions import add_member

    return lambda name, role="admin": add_member(tenant, f"{name.lower()}@{tenant}.example", name, role, None)


@pytest.fixture
def ada(staff):
    """An admin of a tenant that has the example shop's configuration."""
    from approvals import changes
    from constal.catalog.files import read_manifest

    admin, shop = staff("Ada"), read_manifest(SHOP)
    own = {"tenant": admin.tenant_id, "channels": {admin.tenant_id: shop.channels["shop-web"]}}
    changes.apply(admin, shop.model_copy(update=own), {"shop-api": "api-key", "shop-identity": "s" * 32})
    return admin


@pytest.fixture
def live(tenant):
    from runs import deploying

    return lambda: deploying.current(tenant)


@pytest.fixture
def shop_url(tmp_path):
    from constal.demo.shop.app import Config, create_app
    from tests.servers import serving

    with serving(create_app(Config(tmp_path / "shop.sqlite3", "api-key", "s" * 32, "", "web", ""))) as address:
        yield address
