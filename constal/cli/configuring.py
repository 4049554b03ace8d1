import secrets
import sys
from argparse import Namespace

from django.core.management import execute_from_command_line

from constal.catalog.actions import read_manifest
from constal.catalog.manifest import Manifest
from constal.tenants.actions import add_member
from runs import deploying, registry


def apply(options: Namespace) -> None:
    manifest = read_manifest(options.file)
    for warning in deploying.apply(manifest, registry.configured()):
        print(f"Warning: {warning}", file=sys.stderr)
    print(f'Applied {options.file.name} to tenant "{manifest.tenant}".')


def staff(options: Namespace) -> None:
    deploying.apply(Manifest(tenant=options.tenant), {})
    password = secrets.token_urlsafe(12)
    add_member(options.tenant, options.email, options.name or options.email.partition("@")[0], options.role, password)
    print(f"{options.email} ({options.role}) signs in with the password {password}")


def django(options: Namespace) -> None:
    execute_from_command_line(["constal django", *options.arguments])
