import json
import re
from datetime import UTC, datetime
from typing import Any

from django import template
from django.utils.html import format_html

from approvals.sight import SeenSession
from constal.console import timeline
from constal.lib import clock, display
from constal.sdk.values import Json
from constal.tenants.models import Member

register = template.Library()
register.filter("shown", display.shown)
register.filter("trigger", timeline.trigger)
_ONE_LINE = 90


@register.filter
def who(session: SeenSession) -> str:
    principal = session.principal
    if principal.verified and session.redacted:
        return f"Customer {session.id[-4:].upper()}"
    if principal.verified:
        return str(principal.claims.get("name") or principal.claims.get("email") or principal.customer)
    return f"{'Visitor' if session.conversation else 'Case'} {session.id[-4:].upper()}"


@register.filter
def initials(name: str) -> str:
    return "".join(word[0] for word in name.split()[:2] if word[0].isalpha()).upper()


@register.filter
def acts_as(member: Member, role: str) -> bool:
    return member.acts_as(role)


@register.filter
def moment(at: datetime | float, style: str = "") -> str:
    """In UTC, until the page's script puts it in the reader's zone. `style` is "time" or "seconds" for no date."""
    at = at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
    pattern = {"time": "%H:%M", "seconds": "%H:%M:%S"}.get(style, "%d %b %Y, %H:%M")
    return format_html('<time datetime="{}" data-style="{}">{} UTC</time>', at.isoformat(), style, at.strftime(pattern))


@register.filter
def distance(at: datetime) -> str:
    """How far a moment is from now, in either direction."""
    seconds = abs((clock.now() - at).total_seconds())
    for unit, size, least in (("d", 86400, 2), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= size * least:
            return f"{round(seconds / size)} {unit}"
    return "<1 min"


@register.filter
def until(start: datetime, end: datetime) -> str:
    return timeline.duration((end - start).total_seconds())


@register.filter
def pretty(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    line = json.dumps(value, ensure_ascii=False)
    return line if len(line) <= _ONE_LINE else json.dumps(value, ensure_ascii=False, indent=2)


@register.filter
def rows(value: Any) -> list[Json]:
    return display.rows(value if isinstance(value, dict) else {} if value is None else {"value": value})


@register.filter
def pairs(mapping: Json | None) -> list[tuple[str, Any]]:
    """A template's `mapping.items` would find a key of that name first."""
    return list((mapping or {}).items())


@register.filter
def source(citation: Json) -> str:
    title, url = citation.get("title") or citation.get("source") or "Source", citation.get("url")
    if isinstance(url, str) and re.match("https?://", url, re.IGNORECASE):
        return format_html('<a href="{}" target="_blank" rel="noopener noreferrer" dir="auto">{}</a>', url, title)
    return format_html('<span dir="auto">{}</span>', title)
