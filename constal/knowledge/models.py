from django.db import models

from constal.tenants.models import TenantOwned


class KnowledgeBase(TenantOwned):
    """Only the current revision's articles are kept. A process rebuilds its index when `revision` moves."""

    name = models.CharField(max_length=50)
    revision = models.PositiveIntegerField(default=0)
    digest = models.CharField(max_length=32, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_base_per_name")]


class Article(TenantOwned):
    base = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="+", db_index=False)
    source = models.TextField()
    title = models.TextField()
    url = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["base", "source"], name="one_article_per_source")]


class StoredPassage(TenantOwned):
    """`digest` covers the embedding model and the text it was given, so an equal digest can reuse `vector`."""

    article = models.ForeignKey(Article, models.CASCADE, related_name="+")
    text = models.TextField()
    digest = models.CharField(max_length=32)
    vector = models.BinaryField()
