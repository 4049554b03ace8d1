"""Several files sent in one request."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.core.files import File
from django.db import transaction

from constal.knowledge import actions
from constal.knowledge.models import Import
from constal.lib.errors import Invalid
from constal.tenants.models import Member


@transaction.atomic
def upload_all(tenant: str, base: str, files: "Sequence[File[Any]]", url: str | None, by: Member) -> list[Import]:
    """Each file becomes a source. If one is refused, none is kept."""
    if not files:
        raise Invalid("Choose at least one file.")
    if url and len(files) > 1:
        raise Invalid("An address is for one file. Upload that file alone, or leave the address empty.")
    name, count = Counter(file.name for file in files).most_common(1)[0]
    if count > 1:
        raise Invalid(f"{count} files are named {name}, and one would replace another. Rename them.")
    return [actions.upload(tenant, base, file.name or "", file.read(), url, by) for file in files]
