import secrets
from argparse import Namespace

from django.db import transaction

from constal.catalog import files
from constal.catalog.manifest import Manifest
from constal.tenants import accounts, actions
from constal.tenants.models import Member, Role, User
from runs import deploying


def _empty_manifest(tenant: str, option: str) -> Manifest:
    with files.place(option):
        return Manifest(tenant=tenant)


def tenant(options: Namespace) -> None:
    manifest = _empty_manifest(options.name, "NAME")
    actions.create_tenant(manifest.tenant, options.title or manifest.tenant)
    deploying.apply(manifest, {})
    print(f'Created tenant "{manifest.tenant}". Add its first admin: constal staff EMAIL --tenant {manifest.tenant}')


def staff(options: Namespace) -> None:
    email = actions.checked_email(options.email)
    name = actions.checked_name(options.name or email.partition("@")[0])
    deploying.apply(_empty_manifest(options.tenant, "--tenant"), {})
    known = Member.of(options.tenant).filter(user__email=email).first()
    role, password = options.role or (known.role if known else Role.ADMIN), secrets.token_urlsafe(12)
    with transaction.atomic():
        existed = User.objects.filter(email=email).exists()
        user = actions.add_member(options.tenant, email, name, role, password).user
        if existed:
            accounts.record(user, "password_changed", by_operator=True)
        if options.reset:
            accounts.reset(user)
    print(f"{email} ({role}) signs in with the password {password}")
