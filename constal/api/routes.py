"""The management API. docs/management-api.md describes it."""

from ninja import Router

from constal.api import configuration, connecting, knowledge, parts, people, personal, revisions, running, waits

router = Router()
for group in (configuration, parts, connecting, knowledge, revisions, waits, running, people, personal):
    router.add_router("", group.router)
