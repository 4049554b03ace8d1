"""One tenant with a record of each kind, and its callers, for the test of every route."""

import base64
import json
import re
import uuid
from copy import deepcopy
from dataclasses import dataclass

from django.apps import apps
from django.core.files.base import ContentFile
from django.db import connection, transaction
from django.test import Client

from approvals import changes, reveals
from channels_app.identity import conversation_token
from constal.console.settings.parts import name_of
from constal.knowledge import actions as knowledge
from constal.knowledge import jobs
from constal.knowledge.models import Article
from constal.sdk.adapter import Done
from constal.tenants import actions, keys
from constal.tenants.models import ApiKey, Role, TenantOwned
from constal.testing import Fake, Harness, ScriptedModel, Unknown, calls
from tests.console.conftest import client_of

MARKER, SECRET = "quokka", "wombat-wombat-wombat"
SLOT = re.compile(r"\{(\w+)\}")


class Form(dict):
    """A body that is posted as a form, with a file."""


@dataclass
class Caller:
    name: str
    role: str | None = None
    """None for everyone who must learn nothing of the tenant."""
    cookies: object = None
    token: str | None = None


def open_shop():
    shop, picture = Fake(), {"screenshot": base64.b64encode(MARKER.encode()).decode()}
    shop.operation("order", effect="read-only")(lambda call: Done({"item": MARKER}, picture))
    shop.operation("refund", effect="non-idempotent")(lambda call: Unknown("The connection dropped."))
    refund = {"name": "refunds", "operations": ["shop.refund"]}
    large = refund | {"name": "large", "when": "args.amount > 100", "then": "ask_staff", "reason": MARKER}
    return Harness(
        model=ScriptedModel(then="Noted."),
        resources={"shop": shop},
        secrets={"shop": SECRET},
        manifest={"queues": {"slow": {}}},
        instructions=MARKER,
        assistant={"topics": {"legal": {}}, "routes": {"billing": {"description": MARKER, "queue": "billing"}}},
        bindings={"shop": {"resource": "shop", "entries": [{"customer": "ann", "resource": "shop"}]}},
        tools={name: {"operation": f"shop.{name}", "description": MARKER} for name in shop.operations},
        policy={
            "lookups": {"order": {"operation": "shop.order"}},
            "rules": [refund | {"then": "allow"}, large],
            "limits": [refund | {"max": 9}],
        },
    )


class Site:
    """A tenant with a record of each kind, and those who come asking for them."""

    def __init__(self, h, other):
        self.h, self.client, admin = h, Client(HTTP_HOST="localhost", raise_request_exception=False), h.member()
        held = self.chat(calls("handoff", cause="Wants a person", summary=MARKER))
        read, card = self.chat(calls("order")), self.chat(calls("refund", amount=1))
        large, lost = self.chat(calls("refund", amount=400)), self.chat(calls("refund", amount=2))
        large.approve(), lost.approve()
        reveals.reveal(admin, read.session_id, "A complaint came in.")
        channel = f"web-{uuid.uuid4().hex[:8]}"
        revision = changes.edit(admin, ["channels", channel], {"deployment": "test"}).change
        changes.edit(admin, ["second_admin"], True)
        waiting = changes.edit(self.colleague("admin"), ["deployments", "test", "instructions"], MARKER * 2).change
        self.names = {"deployments/": "test", "deployment": "test", "resources/": "shop", "credentials/": "shop"}
        self.names |= {"bindings/": "shop", "operations/": "refund", "tools/": "refund", "tool": "refund"}
        self.names |= {"lookups/": "order", "rules/": "large", "limits/": "refunds", "queues/": "slow"}
        self.names |= {"channels/": channel, "channel": channel, "provider_id": "oidc", "number": revision.number}
        self.names |= {"{deployment}/action": "stop", "action": "cancel", "control": "cancel"}
        self.ids = {"session_id": held.session_id, "conversation": card.session_id, "wait": card.waits[0]["id"]}
        self.ids |= dict.fromkeys(["approvals/", "wait_id"], large.waits[0]["id"])
        self.ids |= dict.fromkeys(["unknown/", "unknown-outcomes/"], lost.waits[0]["id"])
        self.ids |= dict.fromkeys(["run", "run_id"], read.runs[0].id)
        self.ids |= {"seq": next(entry.seq for entry in read.runs[0].journal if "evidence" in entry.data)}
        self.ids |= dict.fromkeys(["change", "change_id"], waiting.pk)
        self.ids |= dict.fromkeys(["member", "member_id"], self.colleague("support").pk)
        invitation, _ = actions.invite(admin, f"{MARKER}@staff.example", "support")
        self.ids |= dict.fromkeys(["invitation", "invitation_id"], invitation.pk)
        self.ids |= {"key_id": keys.create(admin, MARKER, keys.SCOPES, "admin")[0].pk}
        self.names |= {"entries/": name_of(h.tenant, {"customer": "ann"})}
        self.names |= {"topics/": "legal", "routes/": "billing", "base": "help"}
        self.ids |= {"session": held.session_id}
        job = jobs.run_now(lambda: knowledge.upload(h.tenant, "help", "a.md", f"# {MARKER}\n\nIt smiles.".encode()))
        self.ids |= {"job": job.pk, "source": job.source_id, "source_id": job.source_id}
        self.ids |= dict.fromkeys(["article", "article_id"], Article.of(h.tenant).get().pk)
        self.exceptions = {"/console/settings/revisions/{change_id}/roll-back/": {"change_id": revision.pk}}
        self._gather_callers(other, card)

    def _gather_callers(self, other, chat):
        def key(by, role="admin", scopes=keys.SCOPES):
            return keys.create(by, "test", scopes, role, ["*"])

        admin, outsider = self.h.member(), other.member()
        revoked, secret = key(admin)
        keys.revoke(admin, revoked.pk)
        self.nobody = Caller("nobody")
        self.people = {role: Caller(role, role, client_of(self.h.member(role)).cookies) for role in Role.values}
        self.keys = {
            role: Caller(f"a key with the {role} role", role, token=key(admin, role)[1]) for role in Role.values
        }
        self.other_admin = Caller("another tenant's admin", cookies=client_of(outsider).cookies)
        self.other_key = Caller("another tenant's key", token=key(outsider)[1])
        self.revoked = Caller("a revoked key", token=secret)
        self.lacking = {
            scope: Caller(f"a key without {scope}", token=key(admin, scopes=set(keys.SCOPES) - {scope})[1])
            for scope in keys.SCOPES
        }
        self.customer, self.other_customer = (
            Caller(name, role, token=conversation_token(each.session_id, each.session.principal))
            for name, role, each in [("its customer", "customer", chat), ("another customer", None, other.chat("ann"))]
        )

    def colleague(self, role):
        return actions.add_member(self.h.tenant, f"{role}-2@{self.h.tenant}.example", MARKER, role, None)

    def chat(self, line):
        self.h.model.lines.append(line)
        chat = self.h.chat("ann")
        chat.say(f"About my {MARKER}")
        return chat

    def address(self, route):
        """The route's address, and whether it holds an id that no other tenant has."""
        values, used = self.names | self.ids | self.exceptions.get(route, {}), set()

        def value(slot):
            before, name = route[: slot.start()].split("/")[-2] + "/", slot[1]
            found = next((key for key in (before + name, before, name) if key in values), None)
            assert found, f'{route} needs a real value. Add "{name}" or "{before}" to the names or ids of Site.'
            used.add(found)
            return str(values[found])

        return SLOT.sub(value, route), bool(used & self.ids.keys())

    def rows(self):
        owned = [model for model in apps.get_models() if issubclass(model, TenantOwned)]
        rows = {model.__name__: list(model.of(self.h.tenant).order_by("pk").values()) for model in owned}
        return rows | {"ApiKey": [row | {"last_used_at": None} for row in rows[ApiKey.__name__]]}

    def send(self, caller, method, address, body=None, *, watch=False):
        """The answer and, if watching, the tenant's tables that the request changed. Whatever it did is undone."""
        written = []

        def note(execute, sql, *rest):
            written.extend(re.findall("^(?:INSERT|UPDATE|DELETE)(?!.*last_used_at. = %s WHERE)", sql))
            # Erasure ends by compacting the database, which cannot be done in a transaction.
            return None if sql.startswith(("PRAGMA wal_checkpoint", "VACUUM")) else execute(sql, *rest)

        self.client.cookies = deepcopy(caller.cookies or type(self.client.cookies)())
        headers = {"Idempotency-Key": "1"} | ({"Authorization": f"Bearer {caller.token}"} if caller.token else {})
        with transaction.atomic():
            with transaction.atomic(), connection.execute_wrapper(note):
                if method == "POST" and isinstance(body, Form):
                    response = self.client.post(
                        address, body | {"files": ContentFile(b"Hi.", "hi.txt")}, headers=headers
                    )
                else:
                    data = body if isinstance(body, bytes) else json.dumps(body or {})
                    response = self.client.generic(method, address, data, "application/json", headers=headers)
                response.seen = b"".join(response).decode(errors="replace") + str(response.headers)
                after = self.rows() if watch and written else {}
                transaction.set_rollback(True)
            before = self.rows() if after else {}
        return response, [table for table in after if after[table] != before[table]]
