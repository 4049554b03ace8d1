"""`constal customer`."""

import json
from argparse import Namespace

from constal.lib.errors import Invalid
from constal.operations import customers


def _subject(options: Namespace) -> customers.Subject:
    find = customers.conversation if options.conversation else customers.customer
    return find(options.tenant, None, options.id)


def export(options: Namespace) -> None:
    if options.reveal != (options.reason is not None):
        raise Invalid("--reveal and --reason go together.")
    print(json.dumps(customers.export(_subject(options), options.reason), indent=2))


def erase(options: Namespace) -> None:
    print(customers.outcome(customers.erase(_subject(options))))
