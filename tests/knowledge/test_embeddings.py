import json
import os
import shutil
import subprocess
import sys

import platformdirs
import pytest
from django.test import override_settings

from constal.knowledge import actions, jobs, queries
from constal.knowledge.actions import import_folder
from constal.language import embeddings
from constal.lib.errors import Invalid
from tests.knowledge.library import ARTICLES, ask, search
from tests.servers import free_port


@pytest.fixture
def provider(serve):
    """Speaks OpenAI's format, with a dimension for each of the library's subjects."""

    def embed(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        if (request.headers["Authorization"], body["model"]) != ("Bearer secret", "tiny"):
            return 401, {}, ""
        vectors = [[3 * (word in text) for word in ("book", "room", "Print")] for text in body["input"]]
        return 200, {}, json.dumps({"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)][::-1]})

    server = serve({"/v1/embeddings": embed})
    server.chosen = override_settings(CONSTAL_EMBEDDING_MODEL=f"{server.url}/v1#tiny", CONSTAL_EMBEDDING_KEY="secret")
    return server


def test_a_provider_embeds_the_base_while_classifiers_keep_the_english_model(tenant, folder, provider):
    with provider.chosen:
        import_folder(tenant, "help", folder)
        assert [found["source"] for found in search(tenant, "mushroom")] == ["rooms/study rooms.md"]
        assert embeddings.embed(["room"]).shape == (1, 384)


@pytest.mark.parametrize("answer", [(500, {}, ""), "<html>", '{"data": []}', '{"data": [{"embedding": [NaN]}]}'])
def test_a_failing_provider_fails_the_import_and_keeps_the_old_content(tenant, folder, provider, answer):
    with provider.chosen:
        import_folder(tenant, "help", folder)
        provider.pages["/v1/embeddings"] = answer
        (folder / "loans.md").write_text(ARTICLES["loans.md"].replace("20", "35"))
        (folder / "printing.md").unlink()
        with pytest.raises(Invalid, match="embedding provider"):
            import_folder(tenant, "help", folder)
        assert "embedding provider" in ask(tenant, "book").reason
    assert queries.articles(tenant, "help").count() == 3
    assert not queries.articles(tenant, "help", containing="35 cents")


def test_another_models_vectors_are_never_searched_and_an_import_replaces_them_all(tenant, folder, provider):
    first = import_folder(tenant, "help", folder)
    actions.write_article(tenant, "help", "Quiet room", "It is upstairs.")
    assert search(tenant, "late fines")
    with provider.chosen:
        assert "another model" in ask(tenant, "late fines").reason
        assert jobs.run_now(lambda: actions.refresh(tenant, first.source_id)).embedded == 5
        assert {found["title"] for found in search(tenant, "mushroom")} == {"Study rooms", "Quiet room"}


def test_a_folder_can_hold_the_model(tenant, folder, tmp_path):
    embeddings.load()
    cached = platformdirs.user_cache_path("constal") / "models"
    shutil.copytree(next(cached.glob("models--Xenova--all-MiniLM-L6-v2/snapshots/*")), tmp_path / "model")
    with override_settings(CONSTAL_EMBEDDING_MODEL=str(tmp_path / "model")):
        import_folder(tenant, "help", folder)
        assert search(tenant, "I brought a novel back late")[0]["source"] == "loans.md"
    with override_settings(CONSTAL_EMBEDDING_MODEL=str(folder)):
        assert "has none of onnx/model_quantized.onnx" in ask(tenant, "fines").reason


def test_the_bar_for_relevance_can_be_set(tenant, folder):
    import_folder(tenant, "help", folder)
    assert search(tenant, "I brought a novel back late")
    with override_settings(CONSTAL_RELEVANCE=0.9):
        assert not search(tenant, "I brought a novel back late")


def load_in_a_new_process(**environment):
    command = [sys.executable, "-c", "from constal.language import embeddings; embeddings.load()"]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)


def test_a_cached_embedding_model_needs_no_hub(tenant, folder):
    import_folder(tenant, "help", folder)
    assert load_in_a_new_process(HF_ENDPOINT=f"http://127.0.0.1:{free_port()}").returncode == 0


def test_a_missing_embedding_model_is_explained(tmp_path):
    failed = load_in_a_new_process(HF_HUB_OFFLINE="1", HOME=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert "Could not load the embedding model" in failed.stderr
