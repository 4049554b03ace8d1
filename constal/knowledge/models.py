"""Whatever writes to a base's sources, imports or articles first locks the base's row."""

from django.db import models

from constal.lib import clock
from constal.tenants.models import TenantOwned


class KnowledgeBase(TenantOwned):
    """Only the current revision's articles are kept. A process rebuilds its index when `revision` moves."""

    name = models.CharField(max_length=50)
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_base_per_name")]


class Source(TenantOwned):
    """Where some of a base's articles come from."""

    class Kind(models.TextChoices):
        FOLDER = "folder"
        UPLOAD = "upload"
        SITE = "site"
        WRITTEN = "written"

    base = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.TextField()
    location = models.TextField(default="")
    """The path of a folder or file, or a site's address."""
    url = models.TextField(default="")
    """Where customers can read an upload, or the prefix of a folder's addresses."""
    content = models.BinaryField(default=b"")
    allow_private = models.BooleanField(default=False)
    refresh_hours = models.PositiveIntegerField(default=0)
    refresh_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["base", "kind", "name"], name="one_source_per_name")]


class Import(TenantOwned):
    """One reading of a source. With no source, it only embeds the base again for a new model."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    base = models.ForeignKey(KnowledgeBase, models.CASCADE, related_name="+")
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="+")
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0)
    lease_until = models.DateTimeField(default=clock.now)
    stage = models.CharField(max_length=10, default="")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    articles = models.PositiveIntegerField(default=0)
    passages = models.PositiveIntegerField(default=0)
    embedded = models.PositiveIntegerField(default=0)
    removed = models.PositiveIntegerField(default=0)
    report = models.JSONField(default=list)
    """For each file or page: `path`, `articles`, `passages`, `problem`, and whether its old content was `kept`."""
    error = models.TextField(default="")
    created_at = models.DateTimeField(default=clock.now)
    finished_at = models.DateTimeField(null=True)


class Article(TenantOwned):
    """`title` and `text` (Markdown) are what is searched. `original` holds the source's own while they are edited."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="+", db_index=False)
    path = models.TextField()
    part = models.CharField(max_length=32, default="")
    """Tells apart the questions of one spreadsheet."""
    title = models.TextField()
    text = models.TextField()
    url = models.TextField(default="")
    digest = models.CharField(max_length=32, default="")
    """Of the source's version."""
    original = models.JSONField(null=True)
    outdated = models.BooleanField(default=False)
    """The source's version has changed since the edit."""
    staff_only = models.BooleanField(default=False)
    gone = models.BooleanField(default=False)
    """It left its source, and is remembered so that its edit or staff-only mark applies if it comes back."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "path", "part"], name="one_article_per_path")]


class StoredPassage(TenantOwned):
    """`digest` covers the text that was embedded, so an equal digest and `model` can reuse `vector`."""

    article = models.ForeignKey(Article, models.CASCADE, related_name="+")
    text = models.TextField()
    terms = models.BinaryField()
    digest = models.CharField(max_length=32, db_index=True)
    model = models.CharField(max_length=16)
    vector = models.BinaryField()
