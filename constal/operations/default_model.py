"""The model that CONSTAL_MODEL names, for the demo and for `constal run`."""

import os

from constal.adapters import providers
from constal.catalog.manifest import ResourceSpec
from constal.lib.errors import Invalid

CREDENTIAL = "model-key"


def from_environment() -> tuple[ResourceSpec, dict[str, str]] | None:
    """The resource and its secrets, or None if no provider is set."""
    model = os.environ.get("CONSTAL_MODEL", "").strip()
    if model in ("", "local"):
        return None
    try:
        key_variable, url_variable = providers.environment(model)
    except ValueError as error:
        raise Invalid(f"CONSTAL_MODEL: {error}") from None
    key = os.environ.get(key_variable or "", "").strip()
    url = os.environ.get("CONSTAL_MODEL_URL") or os.environ.get(url_variable or "")
    if not key and not url and providers.needs_key(model):
        raise Invalid(f"CONSTAL_MODEL is {model}, so set {key_variable} to your key.")
    settings = {"model": model, **({"url": url} if url else {})}
    spec = ResourceSpec(kind="model", credential=CREDENTIAL if key else None, settings=settings)
    return spec, {CREDENTIAL: key} if key else {}
