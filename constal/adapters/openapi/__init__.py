"""Reading an OpenAPI 3.0 or 3.1 document as an HTTP resource. Nothing is fetched."""

import json
import re
from collections.abc import Iterator

from constal.adapters.foreign.nodes import Node, Unsupported, safe_name
from constal.adapters.foreign.schemas import Schemas
from constal.adapters.openapi.document import MAX_BYTES, parse
from constal.adapters.openapi.operations import describe
from constal.lib import outbound
from constal.sdk.values import Json

__all__ = ["MAX_BYTES", "read"]

_MAX_OPERATIONS = 2000
_MAX_RESULT_BYTES = 32 * 1024 * 1024
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
_DATA = ("info", "example", "examples", "default", "enum", "const")


def read(document: bytes) -> Json:
    """A manifest's resource, plus "skipped": for each operation left out, its "METHOD /path" and the reason.

    A bad document raises ValueError, naming the place and the cause.
    """
    value = parse(document)
    root = Node(value, value)
    _check_version(root)
    _check_references(root)
    found = list(_operations(root))
    if not 0 < len(found) <= _MAX_OPERATIONS:
        raise root["paths"].fault(f"there must be 1 to {_MAX_OPERATIONS:,} operations, and there are {len(found):,}")
    url = next(_addresses(root["servers"]), None)
    inputs, outputs, size = Schemas("input"), Schemas("output"), 0
    operations: Json = {}
    skipped: dict[str, str] = {}
    for method, path, item in found:
        try:
            _check_server(item, method, url)
            operation = describe(method, path, item, inputs, outputs)
        except Unsupported as reason:
            skipped[f"{method.upper()} {path}"] = str(reason)
            continue
        if (size := size + len(json.dumps(operation))) > _MAX_RESULT_BYTES:
            raise item[method].fault("the operations up to here pass 32 MB. Remove the paths that you do not need")
        wanted = item[method]["operationId"].text()
        wanted = wanted if re.search("[A-Za-z]", wanted) else re.sub(r"[\W_]+", "_", f"{method} {path}")
        operations[safe_name(wanted, operations, method)] = operation
    return {"kind": "http", "settings": {"url": url} if url else {}, "operations": operations, "skipped": skipped}


def _check_version(root: Node) -> None:
    if not isinstance(root.value, dict):
        raise root.fault('this is not OpenAPI, which is an object with the keys "openapi" and "paths"')
    if "swagger" in root.value:
        raise root["swagger"].fault("this is Swagger 2. Convert it to OpenAPI 3.0 or 3.1 first")
    if not re.fullmatch(r"3\.[01](\..*)?", version := root["openapi"].text()):
        raise root["openapi"].fault(f"the version must be 3.0 or 3.1, and is {version[:20] or 'missing'}")


def _check_references(node: Node) -> None:
    """Even where no operation uses them. Examples and extensions are data, and may hold anything."""
    if isinstance(node.value, list):
        for element in node.elements():
            _check_references(element)
    elif isinstance(node.value, dict):
        if isinstance(node.value.get("$ref"), str):
            node.target()
        for key, value in node.value.items():
            if isinstance(value, dict | list) and key not in _DATA and not key.startswith("x-"):
                _check_references(node[key])


def _operations(root: Node) -> Iterator[tuple[str, str, Node]]:
    for path, entry in root["paths"].entries().items():
        if not path.startswith("x-"):
            item = entry.followed()
            for key in item.mapping():
                if key in _METHODS:
                    yield key, path, item
                elif key.lower() in _METHODS:
                    raise item[key].fault("a method is written in lower case")


def _check_server(item: Node, method: str, url: str | None) -> None:
    servers = item[method]["servers"] if item[method]["servers"].value else item["servers"]
    if (own := list(_addresses(servers))) and url not in own:
        raise Unsupported(f"It is served from another address, {own[0]}.")


def _addresses(servers: Node) -> Iterator[str]:
    for server in servers.elements():
        url = server["url"].text()[:2000]
        for name in set(re.findall(r"\{([^{}]+)\}", url)):
            if (default := server["variables"][name]["default"]).value is not None:
                url = url.replace(f"{{{name}}}", default.text())[:2000]
        try:
            if "{" not in url:
                yield outbound.base_url(url)
        except ValueError:
            continue
