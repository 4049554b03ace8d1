"""Audit entries in words, each with the page of what it is about."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import NoReverseMatch, reverse

from constal.knowledge.models import Article, KnowledgeBase, Source
from constal.tenants.models import ApiKey, AuditEntry, Invitation, Member
from runs.models import Handoff


@dataclass(frozen=True)
class Row:
    entry: AuditEntry
    about: str
    url: str
    reason: str = ""
    """Why personal data was revealed."""

    @property
    def who(self) -> str:
        return self.entry.member.user.name if self.entry.member else "Command line"

    @property
    def email(self) -> str:
        """For an API key, its maker's."""
        member = self.entry.member
        return (member.behind or member).user.email if member else ""


def _url(name: str, *arguments: str) -> str:
    """Empty for a subject that no address can hold."""
    try:
        return reverse(f"console:{name}", args=arguments)
    except NoReverseMatch:
        return ""


def _kind(entry: AuditEntry) -> str:
    kind = entry.action.removeprefix("knowledge.").partition(".")[0]
    return {"account": "member", "question": "approval"}.get(kind, kind)


def _names(tenant: str, entries: list[AuditEntry]) -> dict[str, dict[str, str]]:
    """What the subjects' ids stand for, in one query a kind."""
    sources: dict[str, QuerySet[Any, Any]] = {
        "member": Member.of(tenant).values_list("id", "user__email"),
        "invitation": Invitation.of(tenant).values_list("id", "email"),
        "key": ApiKey.of(tenant).values_list("id", "name"),
        "handoff": Handoff.of(tenant).values_list("id", "session_id"),
        "base": KnowledgeBase.of(tenant).values_list("id", "name"),
        "source": Source.of(tenant).values_list("id", "name"),
        "article": Article.of(tenant).filter(gone=False).values_list("id", "title"),
    }
    subjects = {kind: {entry.subject for entry in entries if _kind(entry) == kind} for kind in sources}
    return {
        kind: {str(key): name for key, name in rows.filter(id__in=subjects[kind])} for kind, rows in sources.items()
    }


_ABOUT: dict[str, Callable[[str, str], tuple[str, str]]] = {
    "member": lambda subject, name: (name, f"{_url('people')}#member-{subject}"),
    "invitation": lambda subject, name: (name, f"{_url('people')}#invitation-{subject}"),
    "key": lambda subject, name: (name, f"{_url('keys')}#key-{subject}"),
    "handoff": lambda subject, name: (f"Conversation {name[-4:].upper()}", _url("conversations", name)),
    "conversation": lambda subject, name: (f"Conversation {subject[-4:].upper()}", _url("conversations", subject)),
    "approval": lambda subject, name: (f"Request {subject[-4:].upper()}", _url("approvals", subject)),
    "settlement": lambda subject, name: (f"Unknown outcome {subject[-4:].upper()}", _url("unknown", subject)),
    "run": lambda subject, name: (f"Run {subject[-4:].upper()}", _url("run", subject)),
    "configuration": lambda subject, name: (f"Change {subject}", _url("settings:change", subject)),
    "credential": lambda subject, name: (subject, _url("settings:credential", subject)),
    "resource": lambda subject, name: (subject, _url("settings:resource", subject)),
    "base": lambda subject, name: (name, _url("settings:base", name)),
    "source": lambda subject, name: (name, _url("settings:source", subject)),
    "article": lambda subject, name: (name, _url("settings:article", subject)),
    "switch": lambda subject, name: (subject.rstrip("/*"), _url("settings:overview")),
}


def describe(tenant: str, entries: list[AuditEntry]) -> list[Row]:
    """A kind of entry with no row in `_ABOUT` shows its subject as it is."""
    names = _names(tenant, entries)

    def row(entry: AuditEntry) -> Row:
        kind = _kind(entry)
        if kind not in _ABOUT:
            return Row(entry, entry.subject, "")
        if entry.action.startswith("knowledge.") and entry.subject not in names[kind]:
            return Row(entry, f"Removed {kind} {entry.subject}", "")
        return Row(entry, *_ABOUT[kind](entry.subject, names.get(kind, {}).get(entry.subject, entry.subject)))

    return [row(entry) for entry in entries]
