import os
import sys
from argparse import Namespace

from django.core.management import execute_from_command_line

from approvals import changes, switches
from constal.catalog import credentials, files, stops
from constal.catalog.manifest import Manifest
from constal.lib.errors import Invalid, NotFound
from constal.operations import rotation
from constal.tenants.models import Tenant
from runs import deploying


def apply(options: Namespace) -> None:
    manifest = files.read_manifest(options.file)
    proposed = changes.apply(None, manifest, _secrets(manifest), prune=options.prune, note=options.note)
    for warning in proposed.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if proposed.change is None:
        print("Nothing has changed.")
    elif proposed.change.number:
        print(f'Applied {options.file.name} as revision {proposed.change.number} of tenant "{manifest.tenant}".')
    else:
        print(f"Proposed {options.file.name} as change {proposed.change.pk}. An admin must approve it in the console.")


def _secrets(manifest: Manifest) -> dict[str, str]:
    """Only the command line reads the environment. From the console, `env` could fetch the server's own secrets."""
    given = {name: os.environ.get(spec.env, "").strip() for name, spec in manifest.credentials.items() if spec.env}
    if missing := [name for name in given.keys() - credentials.with_secrets(manifest.tenant) if not given[name]]:
        name = min(missing)
        raise Invalid(
            f"credentials.{name}: set the environment variable {manifest.credentials[name].env} to the secret"
        )
    return {name: secret for name, secret in given.items() if secret}


def _tenant(named: str | None) -> str:
    """With one tenant, there is no need to name it."""
    known = list(Tenant.objects.order_by("id").values_list("id", flat=True))
    if named in known or (named is None and len(known) == 1):
        return named or known[0]
    raise NotFound(f"Name a tenant with --tenant (tenants: {', '.join(known) or 'none yet'}).")


def export(options: Namespace) -> None:
    sys.stdout.buffer.write(files.as_toml(deploying.current(_tenant(options.tenant))).encode())


def switch(options: Namespace) -> None:
    act = switches.restart if options.undo else switches.stop
    act(_tenant(options.tenant), None, options.deployment, options.tool or stops.AGENT)
    print(f"{options.tool or options.deployment} is {'running again' if options.undo else 'stopped'}.")


def rotate_key(options: Namespace) -> None:
    rotation.rotate_installation_key()
    given = os.environ.get("CONSTAL_KEY")
    print(
        "Rotated. Set CONSTAL_KEY to the new key on every host."
        if given
        else "Rotated. Back up the new installation.key."
    )


def django(options: Namespace) -> None:
    execute_from_command_line(["constal django", *options.arguments])
