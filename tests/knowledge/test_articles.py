import pytest

from constal.knowledge import actions, queries
from constal.knowledge.actions import import_folder
from constal.lib.errors import Conflict, Invalid, NotFound
from constal.tenants.actions import add_member, ensure_tenant
from constal.tenants.models import AuditEntry
from tests.knowledge.library import ARTICLES, article, search


def test_a_staff_only_article_is_hidden_at_once_and_through_every_refresh(tenant, folder):
    import_folder(tenant, "help", folder)
    assert search(tenant, "PX77")
    actions.set_staff_only(tenant, article(tenant, "printing.md").pk, True)
    assert "printing.md" not in queries.search(tenant, "help", "PX77").sources
    (folder / "printing.md").unlink()
    import_folder(tenant, "help", folder)
    assert not queries.search(tenant, "help", "PX77", staff=True).relevant
    (folder / "printing.md").write_text(ARTICLES["printing.md"] + "\nAsk at the desk.")
    import_folder(tenant, "help", folder)
    assert "Ask at the desk" in queries.search(tenant, "help", "PX77", staff=True).passages[0].text
    assert search(tenant, "PX77") == []
    actions.set_staff_only(tenant, article(tenant, "printing.md").pk, False)
    assert search(tenant, "PX77")


def test_a_renamed_staff_only_file_stays_hidden(tenant, folder):
    import_folder(tenant, "help", folder)
    actions.set_staff_only(tenant, article(tenant, "printing.md").pk, True)
    (folder / "printing.md").rename(folder / "printers.md")
    import_folder(tenant, "help", folder)
    assert article(tenant, "printers.md").staff_only


def test_an_edit_survives_a_refresh_until_it_is_reverted(tenant, folder):
    import_folder(tenant, "help", folder)
    loans = actions.edit_article(tenant, article(tenant, "loans.md").pk, "Loans", "There are no late fines.")
    import_folder(tenant, "help", folder)
    assert not article(tenant, "loans.md").outdated
    (folder / "loans.md").write_text(ARTICLES["loans.md"].replace("20 cents", "35 cents"))
    import_folder(tenant, "help", folder)
    assert article(tenant, "loans.md").outdated
    assert search(tenant, "late fines")[0]["text"] == "There are no late fines."
    actions.revert_article(tenant, loans.pk)
    assert "35 cents" in search(tenant, "late fines")[0]["text"]


def test_articles_are_written_edited_and_deleted_by_a_member_on_the_record(tenant):
    member = add_member(tenant, f"{tenant}@example.com", "Ada", "admin", None)
    written = actions.write_article(tenant, "help", "Wifi", "The wifi password is owl.", staff_only=True, by=member)
    assert search(tenant, "wifi password") == []
    actions.set_staff_only(tenant, written.pk, False, by=member)
    actions.edit_article(tenant, written.pk, "Wifi", "The wifi password is lark.", by=member)
    assert [found["text"] for found in search(tenant, "wifi password")] == ["The wifi password is lark."]
    actions.delete_article(tenant, written.pk, by=member)
    assert search(tenant, "wifi password") == []
    recorded = AuditEntry.of(tenant).filter(member=member, action__startswith="knowledge.article.").order_by("id")
    assert [entry.action.rpartition(".")[2] for entry in recorded] == ["write", "public", "edit", "delete"]


@pytest.mark.parametrize(
    "wrong", [{"title": " "}, {"text": "# Heading"}, {"text": "x" * 200_001}, {"url": "javascript:x"}, {"base": "a/b"}]
)
def test_a_wrong_article_is_refused(tenant, wrong):
    with pytest.raises(Invalid):
        actions.write_article(tenant, **{"base": "help", "title": "Wifi", "text": "It is free."} | wrong)


def test_imported_articles_go_with_their_source_or_base(tenant, folder):
    job = import_folder(tenant, "help", folder)
    actions.write_article(tenant, "help", "Wifi", "It is free.")
    assert [(each.articles, each.latest) for each in queries.sources(tenant, "help")] == [(3, job), (1, None)]
    assert search(tenant, "PX77")
    with pytest.raises(Conflict, match="next refresh"):
        actions.delete_article(tenant, article(tenant, "printing.md").pk)
    actions.remove_source(tenant, job.source_id)
    assert (search(tenant, "PX77"), queries.bases(tenant)[0].articles) == ([], 1)
    actions.delete_base(tenant, "help")
    assert queries.bases(tenant) == []


def test_another_tenant_can_change_nothing(tenant, folder):
    job, other = import_folder(tenant, "help", folder), ensure_tenant(f"{tenant}-other").id
    loans = article(tenant, "loans.md").pk
    for action, *arguments in [
        (actions.edit_article, loans, "A", "B"),
        (actions.set_staff_only, loans, True),
        (actions.revert_article, loans),
        (actions.delete_article, loans),
        (actions.refresh, job.source_id),
        (actions.remove_source, job.source_id),
        (actions.delete_base, "help"),
        (queries.get_import, job.pk),
    ]:
        with pytest.raises(NotFound):
            action(other, *arguments)
