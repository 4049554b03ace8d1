"""`constal run`."""

import json
import sys
from argparse import Namespace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from constal.lib.errors import Invalid
from constal.operations import direct
from constal.sdk.agents import Agent
from runs import registry
from runs.models import Run


def run(options: Namespace) -> None:
    try:
        request = json.loads(options.input)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"""--input is not JSON ({error}). A string needs its own quotes, as in '"hello"'.""") from None
    # The output is the only thing on standard output, whatever the agent prints.
    output, sys.stdout = sys.stdout, sys.stderr
    agent, agents = _load(options.agent)
    status, result = direct.run(agent, agents, request, options.tenant, options.deployment, options.event_id, _tell)
    if status != Run.Status.COMPLETED:
        sys.exit(f"{result.get('traceback', '')}constal: the run is {status}. {result.get('reason', '')}")
    print(json.dumps(result["output"]), file=output)


def _tell(text: str) -> None:
    print(text, file=sys.stderr)


def _load(reference: str) -> tuple[Agent[Any], registry.Agents]:
    name, _, attribute = reference.rpartition(":")
    file = Path(name)
    spec = (
        spec_from_file_location(file.stem if file.stem not in sys.modules else f"_{file.stem}", file) if name else None
    )
    if spec is None or spec.loader is None or not file.is_file():
        raise Invalid(f"Name the agent as FILE.py:NAME. There is no Python file {name or reference!r}.")
    sys.path.insert(0, str(file.resolve().parent))
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    agent = getattr(module, attribute, None)
    if not isinstance(agent, Agent):
        found = ", ".join(key for key, value in vars(module).items() if isinstance(value, Agent)) or "none"
        raise Invalid(f"{file} has no @agent named {attribute!r} (agents: {found}).")
    return agent, registry.configured() | registry.index(vars(module).values())
