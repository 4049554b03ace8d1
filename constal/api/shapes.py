"""The parameters and bodies that several groups of routes share."""

from datetime import datetime
from typing import Annotated, Generic, TypeVar

from ninja import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from approvals.changes import Proposed
from constal.catalog.models import Change
from constal.tenants.models import Member

T = TypeVar("T")
Named = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Number = Annotated[int, Path(ge=0, lt=2**31)]
AfterId = Annotated[str, Query(pattern=r"^[A-Za-z0-9_-]{0,64}$")]
AfterNumber = Annotated[int | None, Query(ge=0, lt=2**31)]
Customer = Annotated[str, Field(min_length=1, max_length=200)]


class Given(BaseModel):
    """A request's body. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(None, description="The `after` of the next page, or null on the last.")


class Acknowledged(BaseModel):
    status: str


class Actor(BaseModel):
    id: int
    name: str

    @classmethod
    def of(cls, member: Member | None) -> "Actor | None":
        return cls(id=member.pk, name=member.user.name) if member else None


class ChangeSummary(BaseModel):
    id: int
    status: Change.Status
    revision: int | None
    note: str
    secret_names: list[str]
    author: Actor | None
    reviewer: Actor | None
    created_at: datetime
    decided_at: datetime | None

    @classmethod
    def of(cls, change: Change) -> "ChangeSummary":
        people = {"author": Actor.of(change.author), "reviewer": Actor.of(change.reviewer)}
        plain = ("id", "status", "note", "secret_names", "created_at", "decided_at")
        return cls.model_validate(
            {name: getattr(change, name) for name in plain} | people | {"revision": change.number}
        )


class Changed(BaseModel):
    change: ChangeSummary | None = Field(description="Null if nothing changed. A pending one is not live yet.")
    warnings: list[str]

    @classmethod
    def of(cls, proposed: Proposed) -> "Changed":
        return cls(change=proposed.change and ChangeSummary.of(proposed.change), warnings=proposed.warnings)
