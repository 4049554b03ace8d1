"""Commands that show what a file would do, and change nothing."""

import sys
from argparse import Namespace

from constal.adapters import openapi
from constal.catalog import files
from constal.catalog.manifest import Manifest
from constal.lib.errors import Invalid
from constal.operations import resources
from constal.operations.preview import MAX_ENTRIES, Decision, preview


def preview_policy(options: Namespace) -> None:
    report = preview(None, files.read_manifest(options.file), options.deployment, days=options.days)
    for change in report.changes:
        print(f"{change.at:%Y-%m-%d %H:%M:%S}  {change.run}  {change.deployment}  {change.operation}")
        print(f"  before: {_worded(change.before)}\n  after:  {_worded(change.after)}")
    print(
        f"{report.examined:,} calls examined since {report.since:%Y-%m-%d %H:%M} UTC: {report.changed:,} would change, "
        f"{report.unchanged:,} unchanged, {report.cannot_tell:,} cannot tell."
    )
    if report.changed > len(report.changes):
        print(f"Only the latest {len(report.changes):,} changes are listed.")
    if report.capped:
        print(f"Only the latest {MAX_ENTRIES:,} journal entries were read.")


def _worded(decision: Decision) -> str:
    parts = [decision.then, decision.role and f"({decision.role})", decision.rule and f"[{decision.rule}]"]
    return " ".join(filter(None, [*parts, decision.reason]))


def import_openapi(options: Namespace) -> None:
    try:
        with options.file.open("rb") as stream:
            document = stream.read(openapi.MAX_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{options.file}: {error.strerror}") from None
    spec, skipped = resources.described(document, options.url, allow_private=options.allow_private)
    with files.place("--name"):
        manifest = Manifest(resources={options.name: spec})
    for operation, reason in skipped.items():
        print(f"Skipped {operation}: {reason}", file=sys.stderr)
    # Without its first line, the tenant, it can be appended to a manifest.
    sys.stdout.buffer.write(files.as_toml(manifest).partition("\n")[2].encode())
