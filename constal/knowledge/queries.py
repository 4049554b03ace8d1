import threading

import numpy as np

from constal.knowledge.index import Index
from constal.knowledge.models import KnowledgeBase, StoredPassage
from constal.sdk.values import Passage

_indexes: dict[int, tuple[int, Index]] = {}
_building: dict[int, threading.Lock] = {}


def current_index(tenant: str, name: str) -> Index | None:
    """This process's index of the base's current revision, or None if nothing was ever imported under that name."""
    base = KnowledgeBase.of(tenant).filter(name=name).first()
    if base is None:
        return None
    with _building.setdefault(base.pk, threading.Lock()):
        if base.pk not in _indexes or _indexes[base.pk][0] < base.revision:
            _indexes[base.pk] = base.revision, _build(base)
        return _indexes[base.pk][1]


def _build(base: KnowledgeBase) -> Index:
    # One statement, so that an import which commits meanwhile is seen whole or not at all.
    rows = list(
        StoredPassage.of(base.tenant_id)
        .filter(article__base=base)
        .order_by("id")
        .values_list("article__source", "article__title", "text", "article__url", "vector")
    )
    passages = [Passage(source, title, text, url or None) for source, title, text, url, _ in rows]
    return Index(passages, np.stack([np.frombuffer(row[-1], dtype=np.float32) for row in rows]))
