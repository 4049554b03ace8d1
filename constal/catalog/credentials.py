"""Secrets go in and are used; nothing but an adapter's call reads one back."""

from dataclasses import dataclass, field

from constal.catalog.manifest import CredentialSpec
from constal.catalog.models import Credential
from constal.lib.errors import NotFound
from constal.sdk.values import Json
from constal.tenants.actions import audit
from constal.tenants.models import Member, tenant_key

MAX_SECRET = 8192


@dataclass(frozen=True)
class Access:
    secret: str | None = field(default=None, repr=False)
    auth: Json = field(default_factory=dict)


def store(tenant: str, name: str, spec: CredentialSpec, secret: str | None, by: Member | None) -> None:
    """Without a secret, the stored one is kept."""
    auth = spec.model_dump(mode="json", exclude={"env"})
    row, _ = Credential.unscoped.update_or_create(tenant_id=tenant, name=name, defaults={"auth": auth})
    if secret is None or secret == read(tenant, name):
        return
    if not secret or len(secret) > MAX_SECRET or not secret.isprintable():
        raise ValueError(f"a secret is one line of up to {MAX_SECRET:,} characters")
    if tenant_key(tenant).digest("revoked", secret) in row.revoked:
        raise ValueError("that secret was revoked; give a new one")
    audit(tenant, by, "credential.rotated" if row.sealed else "credential.set", name)
    row.sealed = tenant_key(tenant).seal(secret, f"credential:{name}")
    row.save(update_fields=["sealed"])


def revoke(tenant: str, name: str, by: Member | None) -> None:
    """Destroy the secret, and remember enough to refuse it if an old environment offers it again."""
    row = Credential.of(tenant).select_for_update().filter(name=name).first()
    if row is None:
        raise NotFound("There is no such credential.")
    if secret := read(tenant, name):
        row.sealed, row.revoked = None, [*row.revoked, tenant_key(tenant).digest("revoked", secret)]
        row.save()
        audit(tenant, by, "credential.revoked", name)


def access(tenant: str, name: str) -> Access:
    """Never cached, so that a rotation or revocation holds from the next call."""
    sealed, auth = Credential.of(tenant).filter(name=name).values_list("sealed", "auth").first() or (None, {})
    return Access(tenant_key(tenant).open(sealed, f"credential:{name}") if sealed else None, auth)


def read(tenant: str, name: str) -> str | None:
    return access(tenant, name).secret


def with_secrets(tenant: str) -> set[str]:
    return set(Credential.of(tenant).exclude(sealed=None).values_list("name", flat=True))
