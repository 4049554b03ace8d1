"""`constal knowledge`."""

import re
import sys
import time
from argparse import Namespace
from functools import partial
from pathlib import Path

from constal.cli import lines
from constal.knowledge import actions, fetching, jobs, queries
from constal.knowledge.leases import Watcher
from constal.knowledge.models import Import
from constal.lib.errors import Invalid
from constal.sdk.values import Json
from constal.tenants.actions import ensure_tenant

_LOOPBACK = re.compile(r"localhost|127(?:\.\d+){3}|::1")


def import_source(options: Namespace) -> None:
    if not re.fullmatch(r"[\w-]{1,50}", options.tenant, re.ASCII):
        raise Invalid("A tenant's name is up to 50 letters, digits, hyphens and underscores.")
    ensure_tenant(options.tenant)
    job = jobs.run_now(partial(_queue, options), _progress())
    for line in job.report:
        if line["problem"] and line["problem"] not in job.error:
            kept = " Its earlier content is kept." if line["kept"] else ""
            print(f"Not read: {line['path']}: {line['problem']}{kept}", file=sys.stderr)
        elif not line["problem"]:
            print(f"{line['path']}: {_counted(line['passages'], 'passage')}")
    if job.error:
        raise Invalid(job.error)
    print(
        f'"{options.base}" has {_counted(job.articles, "article")} in {_counted(job.passages, "passage")} from this '
        f"source. Embedded {_counted(job.embedded, 'passage')} and removed {_counted(job.removed, 'article')}."
    )


def search(options: Namespace) -> None:
    queries.current_index(options.tenant, options.base, options.staff)

    def one(request: Json) -> Json:
        found = queries.search(options.tenant, options.base, request["question"], _history(request), options.staff)
        answer = {"sources": list(found.sources), "relevant": found.relevant}
        return answer if options.jsonl else answer | {"passages": found.passages}

    lines.answer(options, one, "question", _shown)


def sources(options: Namespace) -> None:
    for summary in queries.sources(options.tenant, options.base):
        source, job = summary.source, summary.latest
        last = f", last import {job.status}. {job.error}".rstrip() if job else ""
        print(f"{source.pk}  {source.name}: {_counted(summary.articles, 'article')}{last}")


def remove(options: Namespace) -> None:
    source = queries.get_source(options.tenant, options.source)
    if source.base_id != queries.get_base(options.tenant, options.base).pk:
        raise Invalid(f'Source {source.pk} is not in "{options.base}".')
    actions.remove_source(options.tenant, source.pk)
    print(f"Removed {source.name} and its articles.")


def _queue(options: Namespace) -> Import:
    if "://" not in options.source:
        if not options.source:
            raise Invalid("Name a folder, a file or a site's address.")
        return actions.add_folder(options.tenant, options.base, Path(options.source), options.url)
    url = fetching.address(options.source)
    private = options.allow_private or bool(url and _LOOPBACK.fullmatch(url.host))
    return actions.add_site(options.tenant, options.base, options.source, options.refresh_hours, private)


def _progress() -> Watcher:
    shown = time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() > shown + 2:
            shown = time.monotonic()
            print(f"{stage.capitalize()}: {done:,} of {total:,}" if total else "Waiting.", file=sys.stderr)

    return show


def _history(request: Json) -> list[Json]:
    history = request.get("history") or []
    if not isinstance(history, list) or not all(
        isinstance(message, dict) and isinstance(message.get("text"), str) for message in history
    ):
        raise Invalid('"history" must be a list of {"role", "text"}.')
    return history


def _shown(answer: Json) -> str:
    shown = [f"{passage.title} ({passage.url or passage.source})\n{passage.text}" for passage in answer["passages"]]
    return "\n\n".join(shown) or "Nothing relevant was found."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
