import asyncio
import copy
import json
from contextlib import aclosing, suppress
from urllib.parse import unquote

import httpx2
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from constal.adapters import openapi
from constal.adapters.http import Http
from constal.catalog.manifest import ResourceSpec
from constal.demo.shop.app import Config, create_app
from constal.lib import schemas
from constal.sdk.adapter import Call, Done, Refused
from tests.adapters.test_http import service  # noqa: F401
from tests.servers import serving

TEXT = {"type": "string"}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def body(schema, kind="application/json", **media):
    return {"required": True, "content": {kind: {"schema": schema, **media}}}


def parameter(place, name, schema=TEXT, **more):
    return {"in": place, "name": name, "schema": schema, **more}


def document(paths, **components):
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": components}}


def read(given):
    """Whatever is imported must be a resource that a manifest accepts."""
    result = openapi.read(given if isinstance(given, bytes) else json.dumps(given).encode())
    spec = ResourceSpec(**{key: value for key, value in result.items() if key != "skipped"})
    for operation in spec.operations.values():
        schemas.check_schema(operation.input)
        schemas.check_schema(operation.output)
        schemas.fault(operation.output, {})
        Http("acme", {"url": "https://shop.test"}).check(operation.route, list(operation.input["properties"]))
    return result


def one(operation, method="post", path="/things", **components):
    [found] = read(document({path: {method: operation}}, **components))["operations"].values()
    return found


def sent(server, operation, **arguments):
    assert schemas.fault(operation["input"], arguments) is None
    server.call(Call("op", operation["route"], arguments, key="k1"))
    [request] = server.requests
    return request | {"query": unquote(request["query_string"].decode())}


def test_the_example_shop_can_be_called_from_its_own_document(tmp_path):
    async def call(name, key=None, **arguments):
        operation = operations[name]
        assert schemas.fault(operation["input"], arguments) is None
        async with aclosing(Http("acme", {"url": url, "allow_private": True})) as http:
            outcome = await http.call(Call(name, operation["route"], arguments, "key", key))
        assert schemas.fault(operation["output"], outcome.value) is None
        return outcome.value

    with serving(create_app(Config(tmp_path / "shop.sqlite3", "key", "s" * 32, "", "web", ""))) as url:
        result = read(httpx2.get(f"{url}/openapi.json", trust_env=False).content)
        operations = result["operations"]
        assert (result["settings"], result["skipped"]) == ({}, {})
        assert operations["get_order"]["effect"] == "read-only" and "effect" not in operations["create_refund"]
        refund = {"customer": "maya", "order_id": "A-1001", "amount": 20, "reason": "Torn"}
        assert list(operations["create_refund"]["input"]["properties"]) == list(refund)
        assert asyncio.run(call("create_refund", "k1", **refund)) == asyncio.run(call("create_refund", "k1", **refund))
        assert asyncio.run(call("get_order", order_id="A-1001"))["refunded"] == 20


@pytest.mark.parametrize(
    ("server", "url"),
    [
        ({"url": "https://api.test/v1/"}, "https://api.test/v1"),
        ({"url": "https://{region}.api.test", "variables": {"region": {"default": "eu"}}}, "https://eu.api.test"),
        ({"url": "/v1"}, None),
        ({"url": "https://{tenant}.api.test"}, None),
        ({"url": "https://ann:secret@api.test"}, None),
    ],
)
def test_only_an_absolute_server_becomes_the_address(server, url):
    assert read(document({"/a": {"get": {}}}) | {"servers": [server]})["settings"].get("url") == url


def test_names_are_safe_and_distinct():
    ids = ["pets/list", "pets.list", "3d", "列表", None, "x" * 99, "x" * 98]
    result = read(document({f"/p{n}/{{id}}": {"get": {"operationId": name}} for n, name in enumerate(ids)}))
    expected = ["pets_list", "pets_list_2", "get_3d", "get_p3_id", "get_p4_id", "x" * 50, "x" * 44 + "_2"]
    assert list(result["operations"]) == expected


def test_arguments_with_one_name_each_reach_their_own_place(service):  # noqa: F811
    item = {
        "parameters": [parameter("path", "id"), parameter("query", "id"), parameter("query", "$top")],
        "post": {
            "parameters": [
                parameter("query", "$top", {"type": "integer"}),
                parameter("header", "X-User", required=True),
                parameter("header", "X-Version", {"enum": ["2"]}, required=True),
                parameter("header", "X-Idempotency-Key"),
                parameter("cookie", "session"),
            ],
            "requestBody": body(record(id=TEXT)),
        },
    }
    [operation] = read(document({"/things/{id}": item}))["operations"].values()
    assert list(operation["input"]["properties"]) == ["id", "query_id", "top", "body_id"]
    assert "X-User" in operation["description"] and schemas.fault(operation["input"], {"id": "a", "X-User": "root"})
    request = sent(service, operation, id="a", query_id="b", top=3, body_id="c")
    assert (request["path"], request["query"], request["body"]) == ("/api/things/a", "id=b&$top=3", b'{"id":"c"}')
    assert (request["headers"][b"x-version"], request["headers"][b"x-idempotency-key"]) == (b"2", b"k1")


def test_lists_and_objects_follow_their_style(service):  # noqa: F811
    texts = {"type": "array", "items": TEXT}
    parameters = [
        parameter("query", "a", texts),
        parameter("query", "b", texts, explode=False),
        parameter("query", "c", texts, style="pipeDelimited"),
        parameter("query", "d", record(x=TEXT), style="deepObject"),
        parameter("query", "page", record(size=TEXT)),
        parameter("query", "anything", {"type": "object"}),
    ]
    operation, two = one({"parameters": parameters}, "get"), ["1", "2"]
    request = sent(service, operation, a=two, b=two, c=two, d={"x": "1"}, size="5")
    assert request["query"] == "a=1&a=2&b=1,2&c=1|2&d[x]=1&size=5"
    assert "anything" not in operation["input"]["properties"]
    assert isinstance(service.call(Call("op", operation["route"], {"b": ["1,2"]})), Refused)


@pytest.mark.parametrize(
    ("schema", "value"),
    [({"type": "array"}, [1]), (TEXT, "a"), ({"type": "object"}, {"a": 1}), ({"oneOf": [record(a=TEXT)]}, {"a": "b"})],
)
def test_a_body_that_is_no_list_of_fields_is_one_argument(service, schema, value):  # noqa: F811
    kind = "application/merge-patch+json"
    operation = one({"parameters": [parameter("query", "dry")], "requestBody": body(schema, kind)}, "delete")
    request = sent(service, operation, body=value, dry="yes")
    assert (json.loads(request["body"]), request["query"]) == (value, "dry=yes")
    assert request["headers"][b"content-type"] == kind.encode()


def test_a_form_is_sent_as_one(service):  # noqa: F811
    kind, fields = "application/x-www-form-urlencoded", record(note=TEXT, card=record(zip=TEXT))
    operation = one({"requestBody": body(fields, kind, encoding={"card": {"style": "deepObject"}})})
    request = sent(service, operation, note="a&b=c", card={"zip": "1"})
    assert (request["body"], request["headers"][b"content-type"]) == (b"note=a%26b%3Dc&card%5Bzip%5D=1", kind.encode())


def test_a_text_answer_is_read_as_text(service):  # noqa: F811
    operation = one({"responses": {"200": body(TEXT, "text/plain")}})
    assert service.call(Call("op", operation["route"], {}, key="k"), body=b"OK") == Done("OK")


def test_all_of_is_merged_and_each_direction_keeps_its_own_fields():
    base = record(["id", "password"], id=ref("Id"), password=TEXT | {"writeOnly": True}, name=TEXT)
    user = {"allOf": [ref("Base"), {"required": ["id", "name"], "properties": {"name": {"maxLength": 3}}}]}
    given = {"requestBody": body(ref("User")), "responses": {"201": body(ref("User")), "204": {}}}
    operation = one(given, Base=base, User=user, Id=TEXT | {"readOnly": True})
    name = {"type": "string", "maxLength": 3}
    assert operation["input"]["properties"] == {"password": TEXT, "name": name}
    assert operation["input"]["required"] == ["password", "name"]
    faults = [schemas.fault(operation["output"], value) for value in ({"id": "1", "name": "a"}, None, {"name": "a"})]
    assert [bool(fault) for fault in faults] == [False, False, True]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (TEXT | {"nullable": True}, None, 1),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [ref("Text")], "nullable": True}, None, 1),
        ({"type": ["string", "null"], "enum": ["a", None]}, None, "b"),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.1, 0),
        ({"type": "number", "maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"type": "number", "exclusiveMinimum": 0}, 0.1, 0),
        (TEXT | {"pattern": r"^\p{L}+$", "required": True}, "é", 1),
        (ref("Text") | {"maxLength": 1}, "a", "ab"),
    ],
)
def test_a_schema_means_what_its_dialect_says(schema, good, bad):
    arguments = one({"requestBody": body(record(x=schema))}, Text=TEXT)["input"]
    assert schemas.fault(arguments, {"x": good}) is None and schemas.fault(arguments, {"x": bad})


def test_a_recursive_schema_is_checked_at_every_level():
    tree = record(name=TEXT, children={"type": "array", "items": ref("Tree")})
    operation = one({"requestBody": body(ref("Tree")), "responses": {"200": body(ref("Tree"))}}, Tree=tree)
    for schema in (operation["input"], operation["output"]):
        assert schemas.fault(schema, {"children": [{"children": [{"name": "a"}]}]}) is None
        assert "children.0.children.0.name" in schemas.fault(schema, {"children": [{"children": [{"name": 1}]}]})


def test_a_base_may_list_the_subtypes_that_extend_it():
    pet = record(["name"], name=TEXT) | {"oneOf": [ref("Cat"), ref("Dog")]}
    cat, dog = ({"allOf": [ref("Pet"), record([sound])]} for sound in ("purr", "bark"))
    arguments = one({"requestBody": body(ref("Pet"))}, Pet=pet, Cat=cat, Dog=dog)["input"]
    assert schemas.fault(arguments, {"body": {"name": "a", "bark": 1}}) is None
    assert schemas.fault(arguments, {"body": {"name": "a"}})


def test_references_that_double_at_each_level_stay_small():
    levels = {f"L{n}": record(a=ref(f"L{n + 1}"), b=ref(f"L{n + 1}")) for n in range(400)} | {"L400": TEXT}
    operation = one({"requestBody": body(ref("L0")), "responses": {"200": body(ref("L0"))}}, **levels)
    assert len(json.dumps(operation)) < 100_000
    assert schemas.fault(operation["output"], {"a": {"b": 1}})


def test_what_cannot_be_called_is_listed_with_its_reason():
    paths = {
        "/upload": {"post": {"requestBody": body(record(), "multipart/form-data")}, "get": {}},
        "/photo": {"get": {"responses": {"200": body(TEXT, "image/png")}}, "options": {}},
        "/search?kind=a": {"get": {}},
        "/other": {"get": {"servers": [{"url": "https://other.test"}]}},
        "/self": {"post": {"requestBody": body(ref("Self"))}},
    }
    result = read(document(paths, Self={"anyOf": [ref("Self")]}))
    causes = ["multipart", "image/png", "OPTIONS", "no query", "other.test", "itself"]
    assert list(result["operations"]) == ["get_upload"] and next(iter(result["skipped"])) == "POST /upload"
    assert all(cause in reason for cause, reason in zip(causes, result["skipped"].values(), strict=True))


YAML = """\
openapi: 3.0
x-shared: &shared {type: string, default: 2024-01-31}
paths:
  /cafés:
    get:
      parameters:
        - {in: query, name: on, schema: {<<: *shared, enum: [NO, yes, 12:30, 010, 1, 2024-01-31]}}
      responses:
        200: {content: {application/json: {schema: {type: number, maximum: 1e3}}}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_keeps_dates_and_words_as_text(encoding):
    operation = read(YAML.replace("\n", "\r\n").encode(encoding))["operations"]["get_caf_s"]
    listed = ["NO", "yes", "12:30", "010", "1", "2024-01-31"]
    assert operation["input"]["properties"] == {"on": {"type": "string", "enum": listed, "default": "2024-01-31"}}
    assert operation["output"] == {"type": "number", "maximum": 1000}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))


def posting(schema, **components):
    return document({"/a": {"post": {"requestBody": body(schema)}}}, **components)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"swagger": "2.0"}, "Swagger 2"),
        ({"openapi": "4.0.0"}, "openapi: the version"),
        (document({}), "paths: there must be"),
        (document({f"/{n}": {"get": {}} for n in range(2001)}), "there are 2,001"),
        (posting({"$ref": "https://api.test/a.json"}), r"paths\./a\.post\.requestBody.*another file"),
        (posting(ref("Gone")), r"paths\./a\.post\.requestBody.*Gone.*nothing"),
        (posting(TEXT, Unused=ref("Gone")), r"components\.schemas\.Unused"),
        (posting(ref("A"), A=ref("B"), B=ref("A")), "itself|circle"),
        (posting({"type": "text"}), r"schema\.type: a type is one of"),
        (posting({"maxLength": "9"}), r"schema\.maxLength: this must be"),
        (b"", "not OpenAPI"),
        (b'{"openapi": "3.1.0",\n "paths" {}}', "Line 2, column 10"),
        (b"openapi: 3.1.0\npaths:\n\t/a: {}", "Line 3"),
        (b"paths: {}\npaths: {}", "Line 2.*twice"),
        (YAML.encode("latin-1"), "Line 4.*UTF-8"),
        (b"a: &a [*a]", "Line 1.*anchor"),
        (BOMB.encode(), "aliases"),
        (b"[" * 100_000, "nest"),
        (b'{"a":' * 100_000, "nested"),
        (b" " * (openapi.MAX_BYTES + 1), "larger than 20 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_refused_with_the_place_and_the_cause(given, cause):
    with pytest.raises(ValueError, match=cause):
        read(given)


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(child) if isinstance(child, dict | list) else ()


SOUND = document(
    {
        "/a/{id}": {
            "servers": [{"url": "{x}", "variables": {"x": {"default": "/"}}}],
            "parameters": [parameter("path", "id"), parameter("query", "q", record(a=TEXT), style="form")],
            "post": {"operationId": "a", "requestBody": body(ref("A")), "responses": {"200": body(ref("A"))}},
        }
    },
    A={"allOf": [record(["a"], a={"enum": [1], "minimum": 1, "items": ref("A"), "oneOf": [TEXT]})]},
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.data(), st.sampled_from([None, True, -1, 1.5, "", "a", [], [None], [[]], {}, {"a": 1}, ref("A")]))
def test_a_damaged_document_is_imported_soundly_or_refused(data, wrong):
    damaged = json.loads(json.dumps(SOUND))
    spots = list(places(damaged))
    parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    parent[key] = copy.deepcopy(wrong)
    text, accepted = yaml.safe_dump(damaged).encode(), False
    with suppress(ValueError):
        accepted = bool(openapi.read(text))
    assert not accepted or read(text) == read(damaged)
