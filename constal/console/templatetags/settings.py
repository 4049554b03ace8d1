from django import template

from constal.console.settings import parts
from constal.console.settings.controls import Duration
from constal.console.settings.forms import bindings, policy

register = template.Library()
register.simple_tag(parts.address, name="address")
register.filter("verdict", lambda then: policy.VERDICTS[then])
register.filter("scope", lambda name: bindings.SCOPES[name])


@register.filter
def span(seconds: float) -> str:
    amount, unit = Duration("").typed(seconds)
    return f"{amount} {unit.removesuffix('s') if amount == '1' else unit}"
