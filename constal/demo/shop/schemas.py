"""What the API accepts and returns. Money is in dollars here, and in cents in the database."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, field_validator


class Problem(BaseModel):
    detail: str


class Order(BaseModel):
    id: str
    customer: str
    status: Literal["processing", "shipped", "delivered", "cancelled"]
    total: float
    refunded: float
    summary: str
    placed: date
    progress: str


class Slot(BaseModel):
    starts_at: datetime
    label: str


class Write(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    customer: Annotated[str, Field(max_length=100)]


class NewRefund(Write):
    order_id: Annotated[str, Field(max_length=100)]
    amount: Annotated[float, Field(gt=0, le=1_000_000, strict=True, description="In dollars.")]
    reason: Annotated[str, Field(min_length=1, max_length=500)]

    @field_validator("amount")
    @classmethod
    def whole_cents(cls, amount: float) -> float:
        if round(amount, 2) != amount:
            raise ValueError("Input should be a whole number of cents")
        return amount


class NewTicket(Write):
    subject: Annotated[str, Field(min_length=1, max_length=120)]
    details: Annotated[str, Field(min_length=1, max_length=2000)]


class NewCall(Write):
    starts_at: AwareDatetime
    topic: Annotated[str, Field(min_length=1, max_length=120)]


class Refund(BaseModel):
    id: str
    customer: str
    order_id: str
    amount: float
    reason: str


class Ticket(BaseModel):
    id: str
    customer: str
    subject: str
    details: str


class Call(BaseModel):
    id: str
    customer: str
    starts_at: datetime
    topic: str
