"""The `constal` command. A command's module is imported only when it runs, which keeps start-up short."""

import argparse
import gc
import os
import sys
from importlib import import_module
from pathlib import Path

from constal.cli import lines
from constal.lib.errors import Refusal


def _port(text: str) -> int:
    if not text.isdigit() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port number")
    return int(text)


def _knowledge_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=f"knowledge.{handler}")
        added.add_argument("--base", required=True, metavar="NAME")
        added.add_argument("--tenant", default="default")
        return added

    importing = command("import", "import_source", "add a folder, file or site to a base, or refresh it")
    importing.add_argument("source", metavar="PATH_OR_URL")
    importing.add_argument("--url", help="the address under which customers can read a folder's files")
    importing.add_argument("--refresh-hours", type=int, default=24, help="for a site; 0 is never")
    importing.add_argument("--allow-private", action="store_true", help="for a site on a private network")
    search = command("search", "search", "search a base as a conversation does")
    search.add_argument("--staff", action="store_true", help="include staff-only articles")
    lines.add_arguments(search)
    command("sources", "sources", "list a base's sources")
    command("remove", "remove", "remove a source and its articles").add_argument("source", type=int, metavar="ID")


def _customer_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=f"customers.{name}")
        added.add_argument("id", metavar="ID", help="the id that the customer signs in with")
        added.add_argument("--conversation", action="store_true", help="ID is one conversation's, as for a visitor")
        added.add_argument("--tenant", default="default")
        return added

    export = command("export", "print what is held about a customer as JSON, redacted")
    export.add_argument("--reveal", action="store_true", help="do not redact; needs --reason")
    export.add_argument("--reason", help="shown in the audit log")
    command("erase", "erase what is held about a customer, for good")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "constal", description="Support and workflow agents that can be trusted with writes."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=handler)
        return added

    demo = command("demo", "serving.demo", "seed and serve the example shop")
    demo.add_argument("--port", type=_port, default=8000, help="Constal's port; the shop takes a free one after it")

    serve = command("serve", "serving.serve", "run the web process")
    serve.add_argument("--host", default="127.0.0.1")
    serve.add_argument("--port", type=_port, default=8000)

    worker = command("worker", "serving.worker", "run a Celery worker")
    worker.add_argument("--queue", action="append", default=[], help="take only this queue's runs; may be repeated")
    worker.add_argument("--capacity", type=int, default=1000, help="runs held at once")
    worker.add_argument("--grace", type=float, default=20, help="seconds to drain on SIGTERM")

    run = command("run", "running.run", "run an agent to its end and print its output as JSON")
    run.add_argument("agent", metavar="FILE.py:NAME")
    run.add_argument("--input", default="null", metavar="JSON")
    run.add_argument("--event-id", help="a known id resumes or returns that run")
    run.add_argument("--tenant", default="default")
    run.add_argument("--deployment", help="use this deployment's bindings and policy")

    apply = command("apply", "configuring.apply", "create or revise configuration from a TOML file")
    apply.add_argument("file", type=Path)
    apply.add_argument("--prune", action="store_true", help="remove what the file does not name")
    apply.add_argument("--note", default="", help="kept with the revision")

    command("export", "configuring.export", "print the configuration as TOML, without secrets").add_argument("--tenant")

    preview = command("preview", "inspecting.preview_policy", "list the past decisions that a manifest would change")
    preview.add_argument("file", type=Path)
    preview.add_argument("--deployment")
    preview.add_argument("--days", type=int, default=30)

    openapi = command("import-openapi", "inspecting.import_openapi", "print an OpenAPI document as a resource in TOML")
    openapi.add_argument("file", type=Path)
    openapi.add_argument("--name", required=True, help="the resource's name")
    openapi.add_argument("--url", help="in place of the document's server")
    openapi.add_argument("--allow-private", action="store_true", help="let it reach a private address")

    stop = command("stop", "configuring.switch", "stop a deployment's agent, or one of its tools, at once")
    stop.add_argument("deployment")
    stop.add_argument("tool", nargs="?")
    stop.add_argument("--undo", action="store_true", help="let it run again")
    stop.add_argument("--tenant")

    knowledge = commands.add_parser("knowledge", help="import and search knowledge bases")
    _knowledge_commands(knowledge)

    route = command("route", "classifying.route", "pick a destination for a message, from examples")
    route.add_argument("--examples", type=Path, required=True, metavar="FILE.csv", help="columns: text, destination")
    lines.add_arguments(route)

    lines.add_arguments(command("triage", "classifying.triage", "say whether a message triggers a handoff"))
    lines.add_arguments(command("redact", "redacting.redact", "replace the personal data in a text with placeholders"))

    tenant = command("tenant", "people.tenant", "create a tenant")
    tenant.add_argument("name", help="as it stands in manifests and CRNs")
    tenant.add_argument("--title", help="as the console shows it")

    staff = command("staff", "people.staff", "add a staff member, or reset one's password, and print the password")
    staff.add_argument("email")
    staff.add_argument("--name")
    staff.add_argument("--role", choices=["admin", "approver", "support", "auditor"], help="default: theirs, or admin")
    staff.add_argument("--reset", action="store_true", help="also remove their two-step and single sign-on")
    staff.add_argument("--tenant", default="default")

    _customer_commands(commands.add_parser("customer", help="export or erase one customer's data"))

    command("rotate-key", "configuring.rotate_key", "replace the installation key")

    django = command("django", "configuring.django", "run one of Django's own commands")
    django.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser


def main() -> None:
    options = _parser().parse_args()
    gc.set_threshold(50_000)  # At the default, much of start-up goes to scanning the modules just imported.
    from django.core.exceptions import ImproperlyConfigured
    from django.db import OperationalError

    from constal.lib import logs, startup

    # As with `python -m`, the user's agents can be imported from the current folder.
    sys.path.append(os.getcwd())  # noqa: PTH109
    module, _, function = options.handler.partition(".")
    try:
        startup.set_up_django() if function == "django" else startup.prepare()
        if module == "serving":
            logs.catch_strays()
        getattr(import_module(f"constal.cli.{module}"), function)(options)
    except (Refusal, ImproperlyConfigured) as error:
        sys.exit(f"constal: {error}")
    except OperationalError as error:
        sys.exit(f"constal: the database cannot be used: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
