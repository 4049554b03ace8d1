"""Every route and socket in the URL table, tried by every kind of caller on one tenant's real records.

A new route needs a line in RULES, its parameters need values in `Site`, and a JSON body goes in BODIES.
"""

import json
import re
from contextlib import suppress

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from constal import urls
from constal.testing import Fake, Harness
from tests.route_site import MARKER, SECRET, SLOT, Caller, Form, Site, open_shop

ADMINS = {"admin"}
APPROVERS = ADMINS | {"approver"}
SUPPORT = APPROVERS | {"support"}
STAFF = SUPPORT | {"auditor"}
OVERSEERS = {"admin", "auditor"}
CUSTOMER = {"customer"}
NOBODY = set()
PUBLIC = None

RULES = [
    # The start of an address, where * is one segment; who may GET it; who may do anything else. The first match holds.
    ("/(healthz|readyz|widget.js|widget/*/|api/|api/v1/|api/v1/openapi.json)?$", PUBLIC, PUBLIC),
    ("/console/(sign-in|sign-out|join)/", PUBLIC, PUBLIC),
    ("/console/account/", STAFF, STAFF),
    ("/console/conversations/*/(reveal|personal)/", ADMINS, ADMINS),
    ("/console/($|socket|inbox/|conversations/)", STAFF, SUPPORT),
    ("/console/(approvals|unknown|waits)/", STAFF, APPROVERS),
    ("/console/runs/*/screenshots/", ADMINS, NOBODY),  # Only the admin has revealed that conversation.
    ("/console/runs/", STAFF, ADMINS),
    ("/console/settings/", OVERSEERS, ADMINS),
    ("/api/v1/channels/*/conversations$", PUBLIC, PUBLIC),
    ("/api/v1/(conversations/*/token|waits)$", NOBODY, NOBODY),  # Each takes a token that nobody here holds.
    ("/api/v1/conversations/", CUSTOMER, CUSTOMER),
    ("/api/v1/(configuration/deployments/*/resolve|knowledge/bases/*/search)$", OVERSEERS, OVERSEERS),
    ("/api/v1/sessions/*/reveal$", STAFF, STAFF),  # A key has its maker's permission, and an admin made these.
    ("/api/v1/(sessions|customers)/", ADMINS, ADMINS),
    ("/api/v1/(configuration|knowledge|revisions|changes|switches|people|invitations|audit)", OVERSEERS, ADMINS),
    ("/api/v1/(approvals|unknown-outcomes)", STAFF, APPROVERS),
    ("/api/v1/runs$", STAFF, SUPPORT),
    ("/api/v1/runs/", STAFF, ADMINS),
]
FORM = Form({"event_id": "1", "text": "Hi", "answer.approved": "true", "approved": "yes", "required": "no"})
FORM.update(role="support", email="new@staff.example", name="New", scope="runs:read")
FORM.update(reason="A complaint came in.", customer="ann", confirmed="on")
BODIES = {
    # By the end of an address, each valid enough to reach the guards. Any other PUT sends back what a GET gives.
    "/configuration": {"manifest": {}},
    "/preview": {"manifest": {}},
    "/entries": {"customer": "bob", "resource": "shop"},
    "/entries/delete": {"customer": "ann"},
    "/secret": {"secret": "another secret"},
    "/review": {"approved": True},
    "/approvals/{wait}/decision": {"answer": {"approved": True}},
    "/unknown-outcomes/{wait}/decision": {"answer": {"happened": False, "evidence": "I looked."}},
    "/runs": {"deployment": "test", "input": "Hi"},
    "/move": {"version": "1.0.0"},
    "/people/{member}": {"role": "auditor"},
    "/may-reveal": {"allowed": True},
    "/customers/export": {"customer": "ann"},
    "/customers/erase": {"customer": "ann"},
    "/invitations": {"email": "new@staff.example", "role": "support"},
    "/messages": {"event_id": "1", "text": "Hi"},
    "/waits/{wait}": {"approved": True},
    "/reveal": {"reason": "A complaint came in."},
    "/bases": {"name": "more"},
    "/search": {"question": "What is it?"},
    "/sites": {"address": "https://help.example"},
    "/articles": {"title": "Hours", "text": "Nine to five."},
    "PUT /api/v1/knowledge/articles/{article}": {"title": "Hours", "text": "Nine to five."},
    "PATCH /api/v1/knowledge/articles/{article}": {"staff_only": True},
    "/uploads": FORM,
    ".toml": b"",
}


def templates(patterns, start="/"):
    """Addresses such as /console/runs/{run_id}/."""
    for pattern in patterns:
        text = re.sub(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", lambda m: f"{{{m[1] or m[2]}}}", str(pattern.pattern))
        address = start + text.strip("^$")
        yield from templates(pattern.url_patterns, address) if hasattr(pattern, "url_patterns") else [address]


ROUTES = sorted(set(templates(urls.urlpatterns)))
SOCKETS = sorted(set(templates(urls.sockets)) - {"/"})
OPERATIONS = urls.api.get_openapi_schema()["paths"]


def allowed(route, method):
    for start, readers, writers in RULES:
        if re.match(start.replace("*", "[^/]+"), route):
            return readers if method == "GET" else writers
    pytest.fail(f"No rule covers {route}. Add a line to RULES that says who may read it and who may change it.")


def callers_at(site, route, scope):
    if route.startswith("/console/"):
        return [*site.people.values(), site.other_admin, site.nobody, as_stranger(site.keys["admin"])]
    if allowed(route, "GET") is PUBLIC:
        return [site.nobody, site.other_key]
    strangers = [site.nobody, as_stranger(site.people["admin"]), site.other_key, site.revoked]
    if scope:
        return [*site.keys.values(), *strangers, site.lacking[scope], as_stranger(site.customer)]
    return [site.customer, site.other_customer, *strangers, as_stranger(site.keys["admin"])]


def methods_of(site, route, address):
    """With the scope that each needs."""
    if route in OPERATIONS:
        return {method.upper(): operation.get("x-scope") for method, operation in OPERATIONS[route].items()}
    if route.startswith("/api/") and allowed(route, "POST") is PUBLIC:
        return {"GET": None}  # The API's description is slow to make, and is the same for every method.
    tried = ("GET", "POST", "PUT", "PATCH", "DELETE")
    return {method: None for method in tried if site.send(site.nobody, method, address)[0].status_code != 405}


def body_for(site, route, method, address):
    if not route.startswith("/api/"):
        return FORM
    listed = next((body for ending, body in BODIES.items() if f"{method} {route}".endswith(ending)), None)
    if listed is None and method == "PUT" and "get" in OPERATIONS.get(route, ()):
        return site.send(site.keys["admin"], "GET", address)[0].json()
    return listed


def as_stranger(caller):
    """Somebody's proof of who they are, offered where it counts for nothing."""
    return Caller(f"{caller.name} at the wrong door", None, caller.cookies, caller.token)


@pytest.fixture(scope="module")
def site():
    with open_shop() as h, Harness(resources={"shop": Fake()}) as other:
        yield Site(h, other)


def faults(site, caller, who, method, route, address, body, has_id):
    may = who is not PUBLIC and caller.role in who
    watch = caller.role is None if who is PUBLIC else not may
    response, changed = site.send(caller, method, address, body, watch=watch)
    status = response.status_code
    refused = status in (401, 403) or response.get("Location", "").startswith("/console/sign-in/")
    if status >= 500:
        yield f"answered {status}"
    if SECRET in response.seen:
        yield "showed a credential's secret"
    if watch and (MARKER in response.seen.lower() or site.h.tenant in response.seen):
        yield "showed the tenant's data"
    if changed and route != "/api/v1/channels/{channel}/conversations":
        yield f"changed {', '.join(changed)}"
    if may and (refused or (status != 200 if method == "GET" else status == 404 and SLOT.search(route))):
        yield f"answered {status}, though RULES allows it. Are the values in Site real?"
    if not may and who is not PUBLIC:
        at_home = caller in (site.other_admin, site.other_key) and not has_id and not refused
        if not (refused or at_home or (status == 404 and caller.role is None)):
            yield f"answered {status}, though RULES forbids it. If that is for its body, add a valid one to BODIES."


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
@pytest.mark.parametrize("route", ROUTES)
def test_a_route_serves_only_those_whom_its_rule_names(site, route):
    address, has_id = site.address(route)
    methods, found = methods_of(site, route, address), []
    assert methods, f"{route} accepts none of the methods that were tried."
    for method, scope in methods.items():
        who, body = allowed(route, method), body_for(site, route, method, address)
        for caller in callers_at(site, route, scope):
            wrong = faults(site, caller, who, method, route, address, body, has_id)
            found += [f"{method} {route} as {caller.name} {fault}" for fault in wrong]
    assert not found, "\n".join(found)


def heard(url, address, caller):
    """What a socket says before it is ready or answers a ping, or None if it turns the caller away."""
    headers = {"Cookie": "; ".join(f"{name}={cookie.value}" for name, cookie in (caller.cookies or {}).items())}
    frames = []
    try:
        with connect(url.replace("http", "ws") + address, origin=url, additional_headers=headers, proxy=None) as opened:
            opened.send(json.dumps({"token": caller.token or ""}))
            with suppress(ConnectionClosed):
                while not frames or json.loads(frames[-1])["type"] not in ("ready", "pong"):
                    frames.append(opened.recv(30))
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 403
    return frames or None


@pytest.mark.parametrize("route", SOCKETS)
def test_a_socket_opens_only_to_those_whom_its_rule_names(site, url, route):
    (address, has_id), who = site.address(route), allowed(route, "GET")
    for caller in callers_at(site, route, None):
        frames = heard(url, address, caller)
        if caller is site.other_admin and not has_id:
            assert frames == ['{"type": "pong"}']
        else:
            assert (frames is not None) == (caller.role in who), f"{route} as {caller.name}"


def test_the_table_holds_every_operation_and_the_marker_is_there_to_be_seen(site):
    assert set(OPERATIONS) <= set(ROUTES)
    for route in (
        "/console/inbox/{session_id}/",
        "/console/settings/export/",
        "/api/v1/configuration",
        "/api/v1/people",
    ):
        admin = (site.keys if route.startswith("/api/") else site.people)["admin"]
        assert MARKER in site.send(admin, "GET", site.address(route)[0])[0].seen.lower(), route
