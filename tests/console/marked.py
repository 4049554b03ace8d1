"""A shop whose every record holds a marker, and the pages and routes that could show one."""

import base64

from django.test import Client

from constal.sdk.adapter import Done
from constal.tenants import keys
from constal.testing import Fake, ScriptedModel, Unknown, calls

CUSTOMER, CLAIMS = "cust-zq81", {"name": "Zorvath Quellin", "email": "zq@marker.example", "team": "Vexmoor"}
ORDER = {"id": "QX-48213", "summary": "Purple wombat hammock", "total": 642.5, "status": "delivered"}
ORDER |= {"recipient_name": "Ybbs Krell", "locker": "plinthy"}
REASON, PHONE, BADGE = "It smells of glorp", "+44 20 7946 0958", "BDG77ZZ"
MARKERS = (
    *(CUSTOMER, "zorvath", "quellin", "marker.example", "vexmoor"),
    *("48213", "wombat", "642.5", "krell", "plinthy", "glorp", "7946", "bdg77zz"),
)
PICTURE = base64.b64encode(b"a picture of Zorvath").decode()
LOST = 13


def leaked(response):
    assert response.status_code == 200, response.text
    return {marker for marker in (*MARKERS, PICTURE) if marker.lower() in response.text.lower()}


def _refund(call):
    if call.arguments["amount"] == LOST:
        return Unknown(f"The connection dropped while sending {call.arguments}.")
    return {"id": "R-1", **call.arguments}


class Shop:
    def __init__(self, harness):
        shop = Fake()
        shop.operation("order.get", effect="read-only")(lambda call: Done(ORDER, {"screenshot": PICTURE}))
        shop.operation("refund.create", effect="non-idempotent", title="Refund", receipt="For {reason}.")(_refund)
        refund = {"operations": ["shop.refund.create"]}
        large = {"name": "large", "when": "args.amount > 100 && order.total > 0.0", "then": "ask_staff"}
        self.h = harness(
            model=ScriptedModel(then="Noted."),
            resources={"shop": shop},
            manifest={"privacy": {"patterns": {"badge": r"BDG\d\d[a-z]{2}"}}},
            tools={
                name.partition(".")[0]: {"operation": f"shop.{name}", "description": name} for name in shop.operations
            },
            policy={
                "lookups": {"order": {"operation": "shop.order.get"}},
                "rules": [refund | {"name": "any", "then": "ask_customer"}, refund | large],
            },
        )
        self.tenant, self.member = self.h.tenant, self.h.member

    def chat(self, customer=CUSTOMER):
        """It has looked up the order, which the customer named before any tool did."""
        chat = self.h.chat(customer, claims=customer and CLAIMS)
        chat.say(f"zorvath of Vexmoor here, on {PHONE}, badge {BADGE}. Any news of qx-48213?" if customer else PHONE)
        self.h.model.lines += [calls("order"), "Ybbs Krell signed for QX-48213 at Plinthy: a Purple wombat hammock."]
        chat.say("Please look it up")
        return chat

    def refund(self, amount, chat=None):
        chat = chat or self.chat()
        self.h.model.lines.append(calls("refund", amount=amount, order_id=ORDER["id"], reason=REASON))
        chat.say(f"Refund it. {REASON}")
        chat.approve()
        return chat

    def handoff(self, chat=None):
        chat = chat or self.chat()
        self.h.model.lines.append(calls("handoff", cause="Zorvath is upset", summary=f"Call Mr Quellin on {PHONE}."))
        chat.say("This will not do, says Zorvath")
        return chat

    def api(self, scopes=keys.SCOPES, role="admin", customers=("*",)):
        secret = keys.create(self.member(), "test", scopes, role, customers)[1]
        return Client(HTTP_HOST="localhost", headers={"Authorization": f"Bearer {secret}"})


LISTS = [f"/console/{name}" for name in ("", "conversations/", "approvals/", "unknown/", "runs/")]
API_LISTS = [f"/api/v1/{name}" for name in ("runs", "approvals", "unknown-outcomes")]


def pages_of(chat):
    waits = [f"/console/{'unknown' if w['kind'] == 'settlement' else 'approvals'}/{w['id']}/" for w in chat.waits]
    return [f"/console/conversations/{chat.session_id}/", *(f"/console/runs/{run.id}/" for run in chat.runs), *waits]


def routes_of(chat):
    waits = [
        f"/api/v1/{'unknown-outcomes' if w['kind'] == 'settlement' else 'approvals'}/{w['id']}" for w in chat.waits
    ]
    return [*(f"/api/v1/runs/{run.id}{rest}" for run in chat.runs for rest in ("", "/journal")), *waits]


def post(client, path, **body):
    return client.post(f"/api/v1{path}", body, "application/json")
