from constal.catalog.models import Credential
from constal.tenants.actions import audit
from constal.tenants.models import tenant_key


def store(tenant: str, name: str, secret: str) -> None:
    if read(tenant, name) != secret:
        sealed = tenant_key(tenant).seal(secret, f"credential:{name}")
        Credential.unscoped.update_or_create(tenant_id=tenant, name=name, defaults={"sealed": sealed})
        audit(tenant, None, "credential.stored", name)


def read(tenant: str, name: str) -> str | None:
    """Never cached, so that a rotation or revocation holds from the next call."""
    sealed = Credential.of(tenant).filter(name=name).values_list("sealed", flat=True).first()
    return None if sealed is None else str(tenant_key(tenant).open(sealed, f"credential:{name}"))
