from pathlib import Path

import pytest
from django.apps import apps

import constal.demo
from constal.catalog import pinned
from constal.catalog.files import read_manifest
from constal.catalog.models import Deployment, Resource
from constal.lib.errors import Invalid
from runs import deploying, registry

SHOP = Path(constal.demo.__file__).with_name("shop.toml").read_text()


@pytest.fixture
def apply(tenant, tmp_path):
    def run(old="", new="", encoding="utf-8"):
        assert old in SHOP
        text = SHOP.replace(old, new, 1).replace('tenant = "shop"', f'tenant = "{tenant}"').replace("shop-web", tenant)
        (tmp_path / "shop.toml").write_text(text, encoding=encoding)
        secrets = {"shop-api": "key", "shop-identity": "secret"}
        deploying.apply(read_manifest(tmp_path / "shop.toml"), registry.configured(), secrets)
        return pinned.active(tenant, "support")

    return run


def test_only_a_change_makes_a_revision_and_the_old_one_stays_as_it_was(apply):
    first = apply()
    assert apply(encoding="utf-8-sig").id == first.id
    second = apply("127.0.0.1:8001", "127.0.0.1:9001")
    assert (second.revision, second.bound("shop").revision, second.bound("model").revision) == (2, 2, 1)
    assert pinned.load(first.id).bound("shop").spec.settings["url"].endswith("8001")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[deployments.support]", "[deployments.support", "shop.toml: .* line"),
        ('effect = "idempotent"', 'effect = "safe"', "resources.shop.operations.*effect: Input should be"),
        ('credential = "shop-api"', 'credential = "other"', 'resources.shop: there is no credential named "other"'),
        ('operation = "shop.order.list"', 'operation = "shop.orders"', "tools.list_orders: .* no operation named"),
        ('when = "', 'when = "((', "policy.rules"),
        ('when = "', 'when = "' + "(" * 500, "levels of brackets"),
        ("cents(args.amount) > 10000", "cents(args.amonut) > 10000", 'large-refund: .* no argument named "amonut"'),
        ("cents(args.amount) > 10000", "args.amount * 100 > 10000", "large-refund: .* use cents"),
        ("cents(args.amount) > 10000", "cent(args.amount) > 10000", 'no function named "cent"'),
        ("cents(args.amount) > 10000", "cents(args.amount)", "large-refund: it must be true or false"),
        ('order.status != "delivered"', 'ordr.status != "delivered"', '"ordr" is not known here'),
        ('order.status != "delivered"', "facts.all(a, facts.all(b, facts.all(c, facts.all(d, true))))", "of macros"),
        ('amount = "cents(args.amount)"', 'amount = "args.amount"', "limits.daily-refunds: it must be a whole number"),
        (
            'identity = { customer = "customer" }\nreceipt',
            'identity = { orderid = "sub" }\nreceipt',
            "leave the argument",
        ),
        ("{order.summary}", "{ordr.summary}", 'tools.refund: its card names "ordr"'),
        ('["shop.refund.create"]', '["shop.refnud.create"]', "no operation matches"),
        ('deployment = "support"', 'deployment = "sales"', 'no deployment named "sales"'),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_manifest_is_refused_whole_with_its_place_and_cause(apply, tenant, old, new, message):
    with pytest.raises(Invalid, match=message):
        apply(old, new)
    assert not Resource.of(tenant).exists() and not Deployment.of(tenant).exists()


def with_input(schema):
    operation = f"operations.x = {{ route = {{ method = 'POST', path = '/x' }}, input = '{schema}' }}"
    return f"[resources.other]\nkind = 'http'\nsettings.url = 'https://shop.example'\n{operation}\n"


@pytest.mark.parametrize(
    ("added", "message"),
    [
        (with_input('{"properties": {"n": {"$ref": "#/$defs/n"}}}'), r"operations.x: .*#/\$defs/n.* leads nowhere"),
        (with_input('{"properties": {"n": {"items": {"$ref": "n.json"}}}}'), "operations.x: .*n.json.* leads nowhere"),
        (with_input('{"type": "string"}'), "operations.x: `input` must describe an object"),
        (with_input('{"properties": {"n": true}}'), 'operations.x: the argument "n" needs a table'),
        (with_input('{"properties": {"n": {"x-currency": 5}}}'), 'operations.x: the x-currency of "n"'),
        (with_input('{"title": "\\ud800"}'), "operations.x.input: .*surrogate"),
        ("[credentials.c]\ntoken_url = 'https://login.example:port'\n", "credentials.c.token_url: .*port"),
        (
            "[channels.c]\ndeployment = 'support'\njwks = { url = 'https://[x', issuer = 'i', audience = 'a' }\n",
            "channels.c.jwks.url: .*valid URL",
        ),
    ],
    ids=["pointer", "file", "type", "boolean", "currency", "surrogate", "token_url", "jwks"],
)
def test_what_would_fail_on_every_use_is_refused_when_it_is_saved(apply, added, message):
    with pytest.raises(Invalid, match=message):
        apply("[deployments.support]", f"{added}[deployments.support]")


def test_every_model_belongs_to_a_tenant_and_has_no_unscoped_default():
    ours = [model for model in apps.get_models() if not model.__module__.startswith(("django.", "allauth."))]
    assert {model.__name__ for model in ours if hasattr(model, "objects")} == {
        "Tenant",
        "User",
        "CacheEntry",
        "RootKey",
    }
