"""Search time against bare bm25s plus a NumPy dot product, and how late an event loop runs meanwhile.

python -m tests.benchmarks.search [--passages N] [--queries N]

The text and vectors are synthetic. Both sides start from an embedded, tokenised question.
"""

import argparse
import asyncio
import json
import logging
import os
import tempfile
import time
from statistics import median

import numpy as np

from constal.lib import startup

VOCABULARY = 50_000
PASSAGE_WORDS = 60
ARTICLE_PASSAGES = 8
QUESTION_WORDS = 6

random = np.random.default_rng(0)
# Zipf's law, without the hundred commonest words, which are stop words.
_frequencies = 1 / np.arange(100, VOCABULARY + 100)
_frequencies /= _frequencies.sum()


def words(*shape):
    return random.choice(VOCABULARY, shape, p=_frequencies).astype("<u4")


def unit_vectors(count):
    vectors = random.standard_normal((count, 384), dtype=np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def store(terms, vectors):
    from django.db import transaction

    from constal.knowledge import actions, passages
    from constal.knowledge.models import Article, Source, StoredPassage
    from constal.language import embeddings
    from constal.tenants.actions import ensure_tenant

    tenant, model = ensure_tenant("benchmark"), embeddings.configured().identity
    with transaction.atomic():
        base = actions.create_base(tenant.id, "help")
        source = Source.unscoped.create(tenant=tenant, base=base, kind=Source.Kind.WRITTEN)
        articles = Article.unscoped.bulk_create(
            Article(tenant=tenant, source=source, path=f"{n}.md") for n in range(len(terms) // ARTICLE_PASSAGES + 1)
        )
        common = {"tenant": tenant, "text": "word " * 120, "model": model}
        StoredPassage.unscoped.bulk_create(
            StoredPassage(article=articles[n // ARTICLE_PASSAGES], terms=t.tobytes(), vector=v.tobytes(), **common)
            for n, (t, v) in enumerate(zip(terms, vectors, strict=True))
        )
        passages.revise(tenant.id, base.pk)


async def beside_a_loop(searches):
    """The seconds that searches through the adapter take, and the worst lateness of a 1 ms timer, in ms."""
    from constal.knowledge.adapter import Knowledge
    from constal.sdk.adapter import Call, Done

    knowledge, call = Knowledge("benchmark", {"base": "help"}), Call("search", {}, {"question": "Where is my parcel?"})
    started, worst = time.perf_counter(), 0
    work = asyncio.gather(*(knowledge.call(call) for _ in range(searches)))
    while not work.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        worst = max(worst, time.perf_counter() - before - 0.001)
    assert all(isinstance(outcome, Done) for outcome in work.result())
    await knowledge.aclose()
    return round(time.perf_counter() - started, 2), round(worst * 1000, 1)


def compare(terms, vectors, queries):
    import bm25s

    from constal.knowledge.queries import current_index
    from constal.knowledge.questions import MOST_MESSAGES, Question

    logging.getLogger("bm25s").setLevel(logging.WARNING)
    index, bare_index = current_index("benchmark", "help"), bm25s.BM25()
    bare_index.index((terms.tolist(), {word: word for word in range(VOCABULARY)}), show_progress=False)

    def bare(own, vector):
        scores = bare_index.get_scores(own) + vectors @ vector
        return np.argpartition(-scores, 5)[:5]

    cases = []
    for target in random.integers(len(terms), size=queries):
        own = dict.fromkeys(terms[target, :QUESTION_WORDS].tolist(), 1.0)
        earlier = dict.fromkeys(words(MOST_MESSAGES * QUESTION_WORDS).tolist(), 0.5)
        cases.append((target, own, earlier, np.stack([vectors[target], unit_vectors(1)[0]])))
    sides = {
        "bare_ms": lambda own, earlier, pair: bare(list(own), pair[0]),
        "opening_ms": lambda own, earlier, pair: index.search(Question(pair[:1], own, {}, False)),
        "conversation_ms": lambda own, earlier, pair: index.search(Question(pair, own, earlier, False)),
    }
    times = {name: [] for name in sides}
    for target, *case in cases:
        for name, search in sides.items():
            started = time.perf_counter()
            found = search(*case)
            times[name].append(time.perf_counter() - started)
            assert target in found if name == "bare_ms" else found.sources[0] == f"{target // ARTICLE_PASSAGES}.md"
    return {name: round(median(each) * 1000, 2) for name, each in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("CONSTAL_")]:
            del os.environ[name]
        os.environ["CONSTAL_HOME"] = home
        startup.prepare()
        from constal.language import embeddings

        embeddings.load()
        terms, vectors = words(options.passages, PASSAGE_WORDS), unit_vectors(options.passages)
        store(terms, vectors)
        build_seconds, building = asyncio.run(beside_a_loop(1))
        _, searching = asyncio.run(beside_a_loop(options.queries))
        times = compare(terms, vectors, options.queries)
    ratios = {f"{side}_ratio": round(times[f"{side}_ms"] / times["bare_ms"], 2) for side in ("opening", "conversation")}
    loop = {"build_seconds": build_seconds, "loop_late_building_ms": building, "loop_late_searching_ms": searching}
    print(json.dumps({"passages": options.passages, **times, **ratios, **loop}))


if __name__ == "__main__":
    main()
