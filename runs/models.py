"""Every `sealed` column is encrypted under its session's key. Clear columns hold only ids, states and times.

Lock order: the session row first; then its runs, waits, handoff and effects, and the customer row.
"""

from django.db import models
from django.db.models import Q

from constal.catalog.models import Channel, Deployment, Queue
from constal.privacy.models import Customer
from constal.tenants.models import Member, TenantOwned


class Session(TenantOwned):
    """One conversation (it has a channel) or case."""

    id = models.CharField(primary_key=True, max_length=40)
    channel = models.ForeignKey(Channel, models.PROTECT, null=True, related_name="+", db_index=False)
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, related_name="+")
    wrapped_key = models.BinaryField()
    sealed_principal = models.BinaryField()
    held = models.BooleanField(db_default=False)
    """Whether it has been handed to a person, who may not have claimed it yet."""
    open = models.BooleanField(db_default=False)
    """Whether it has an episode that is still to end."""
    position = models.PositiveIntegerField(db_default=0)
    """The last ledger position given out."""
    erased_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "-created_at"], name="session_by_age"),
            models.Index(fields=["tenant", "created_at"], condition=Q(erased_at=None), name="session_kept"),
        ]


class Episode(TenantOwned):
    """One conversation in a session. It ends in exactly one disposition."""

    class Disposition(models.TextChoices):
        RESOLVED = "resolved", "Resolved by staff"
        HANDED_OFF = "handed_off", "Handed off, then idle"
        COMPLETED = "completed", "Completed, with a receipt"
        ANSWERED = "answered", "Answered, then idle"
        ABANDONED = "abandoned"
        ERASED = "erased"

    id = models.CharField(primary_key=True, max_length=40)
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    previous = models.OneToOneField("self", models.CASCADE, null=True, related_name="+")
    first = models.PositiveIntegerField()
    last = models.PositiveIntegerField(null=True)
    """Its first and last positions in the ledger."""
    disposition = models.CharField(max_length=20, choices=Disposition, default="")
    idle_seconds = models.FloatField()
    due_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session"], condition=Q(closed_at=None), name="one_open_episode")
        ]
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="episode_due")]


class LedgerEntry(TenantOwned):
    class Audience(models.TextChoices):
        """Each audience also sees the entries of those before it."""

        CUSTOMER = "customer"
        AGENT = "agent"
        STAFF = "staff"

    pk = models.CompositePrimaryKey("session_id", "seq")
    session = models.ForeignKey(Session, models.CASCADE, related_name="+", db_index=False)
    seq = models.PositiveIntegerField()
    kind = models.CharField(max_length=20)
    audience = models.CharField(max_length=10, choices=Audience)
    event = models.CharField(max_length=64, null=True)
    """A digest of the sender's event id."""
    sealed = models.BinaryField()
    at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "event"], condition=Q(event__isnull=False), name="event_once")
        ]


class Run(TenantOwned):
    class Status(models.TextChoices):
        BEHIND = "behind", "Behind another run"
        QUEUED = "queued"
        RUNNING = "running"
        SUSPENDED = "suspended"
        PAUSED = "paused"
        STOPPED = "stopped"
        PARKED = "parked"
        COMPLETED = "completed"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ENDED = (Status.COMPLETED, Status.FAILED, Status.CANCELLED)

    id = models.CharField(primary_key=True, max_length=40)
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="+", db_index=False)
    retry_of = models.OneToOneField("self", models.CASCADE, null=True, related_name="+")
    origin = models.CharField(max_length=40)
    """The same for a run and its retries. Step tokens and default effect keys come from it."""
    deployment = models.ForeignKey(Deployment, models.PROTECT, related_name="+", db_index=False)
    queue = models.ForeignKey(Queue, models.PROTECT, related_name="+", db_index=False)
    agent = models.CharField(max_length=64)
    version = models.CharField(max_length=64)
    status = models.CharField(max_length=10, choices=Status)
    due_at = models.DateTimeField()
    """When it joined the queue or, while it is running, when its lease ends."""
    epoch = models.PositiveIntegerField(db_default=0)
    """Rises with each claim. An executor's writes count only while it holds the latest."""
    lapses = models.PositiveIntegerField(db_default=0)
    """Leases that ran out since it last made progress."""
    pausing = models.BooleanField(db_default=False)
    checkpoint = models.PositiveIntegerField(db_default=0)
    """The journal position from which a resume reads."""
    sealed_input = models.BinaryField()
    sealed_result = models.BinaryField(null=True)
    """Its output, or why it failed or is parked."""
    created_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session"],
                condition=Q(status__in=["queued", "running"], parent__isnull=True),
                name="one_run_at_a_time",
            )
        ]
        indexes = [
            models.Index(fields=["queue", "due_at"], condition=Q(status="queued"), name="run_queued"),
            models.Index(fields=["queue", "due_at"], condition=Q(status="running"), name="run_running"),
            models.Index(fields=["session", "due_at"], condition=Q(status="behind"), name="run_behind"),
            models.Index(fields=["tenant", "-created_at"], name="run_by_age"),
            models.Index(
                fields=["tenant", "status", "-created_at"],
                condition=Q(status__in=["parked", "failed", "paused", "stopped"]),
                name="run_needing_a_look",
            ),
        ]


class JournalEntry(TenantOwned):
    """Append-only. Its step's name is sealed with it, since agent code may put a customer's data there."""

    pk = models.CompositePrimaryKey("run_id", "seq")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    seq = models.PositiveIntegerField()
    kind = models.CharField(max_length=20)
    sealed = models.BinaryField()
    at = models.DateTimeField()


class Wait(TenantOwned):
    class Kind(models.TextChoices):
        CONFIRMATION = "confirmation"
        APPROVAL = "approval"
        QUESTION = "question"
        SETTLEMENT = "settlement"
        TOKEN = "token"
        TIMER = "timer"
        CHILD = "child"

    class Status(models.TextChoices):
        OPEN = "open"
        ANSWERED = "answered"
        EXPIRED = "expired"
        VOIDED = "voided"
        DISMISSED = "dismissed"
        REPLACED = "replaced"

    HELD_REPLY = "held reply"

    id = models.CharField(primary_key=True, max_length=40)
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=20, choices=Kind)
    audience = models.CharField(max_length=10)
    """Who may answer: "customer", "token", the lowest staff role, or nobody ("")."""
    subject = models.CharField(max_length=64, default="")
    """A digest of the exact call that it decides, or the id of the effect that it settles."""
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    deadline = models.DateTimeField(null=True)
    sealed_question = models.BinaryField()
    sealed_answer = models.BinaryField(null=True)
    answered_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["deadline"], condition=Q(status="open"), name="wait_by_deadline"),
            models.Index(fields=["tenant", "audience", "created_at"], condition=Q(status="open"), name="wait_open"),
            models.Index(fields=["subject"], condition=Q(status="open"), name="wait_by_subject"),
        ]


class Effect(TenantOwned):
    """One write to an outside service, however many attempts it takes."""

    class Status(models.TextChoices):
        INTENDED = "intended"
        UNKNOWN = "unknown"
        DONE = "done"
        FAILED = "failed"

    id = models.CharField(primary_key=True, max_length=40)
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    target = models.CharField(max_length=400)
    """The resource's CRN and the operation."""
    owner = models.CharField(max_length=40)
    """The customer's id, or empty."""
    key = models.CharField(max_length=64, null=True, unique=True)
    """A tenant-keyed digest of the target and the dedupe key. A proven failure frees it."""
    arguments = models.CharField(max_length=64)
    """A tenant-keyed digest."""
    status = models.CharField(max_length=10, choices=Status)
    sealed = models.BinaryField()
    """The call as it was shown, each attempt's evidence, and the outcome."""
    created_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["owner", "target"], condition=Q(status="unknown"), name="effect_unknown")]


class Reservation(TenantOwned):
    """What one effect uses of one cumulative limit."""

    effect = models.ForeignKey(Effect, models.CASCADE, related_name="+")
    owner = models.CharField(max_length=40)
    name = models.CharField(max_length=50)
    amount = models.BigIntegerField()
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["tenant", "owner", "name", "at"], name="reservation_by_limit")]


class Handoff(TenantOwned):
    id = models.CharField(primary_key=True, max_length=40)
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    sealed = models.BinaryField()
    """The reason and the summary."""
    trigger = models.CharField(max_length=50)
    queue = models.CharField(max_length=50, default="")
    """The team that it is for, or empty for anyone."""
    due_at = models.DateTimeField(null=True)
    """When it escalates, unless it has been claimed."""
    escalated_at = models.DateTimeField(null=True)
    assignee = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    created_at = models.DateTimeField()
    returned_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session"], condition=Q(returned_at=None), name="one_open_handoff")
        ]
        indexes = [
            models.Index(fields=["tenant", "created_at"], condition=Q(returned_at=None), name="handoff_open"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="handoff_due"),
        ]

    @property
    def reference(self) -> str:
        return f"C-{self.id[-8:].upper()}"


class Reveal(TenantOwned):
    """A member's time-limited sight of one session's personal data. The reason is sealed, and erased with it."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    """None for an export from the command line."""
    sealed_reason = models.BinaryField()
    at = models.DateTimeField()
    until = models.DateTimeField()
