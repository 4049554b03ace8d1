"""The management API. docs/management-api.md describes it."""

from ninja import Router

from constal.api import configuration, connecting, parts, people, revisions, running, waits

router = Router()
for group in (configuration, parts, connecting, revisions, waits, running, people):
    router.add_router("", group.router)
