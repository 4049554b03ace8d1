"""How the shop is set up, and how it tells Constal who is signed in."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import jwt


@dataclass(frozen=True)
class Config:
    database: Path
    """A SQLite file, seeded on first use."""
    key: str = field(repr=False)
    """The bearer token of the API."""
    identity_secret: str = field(repr=False)
    """Shared with the channel, which checks identity tokens against it."""
    constal_url: str
    channel: str
    model_note: str
    """A sentence for the page: which model is answering, and how to set a provider."""


@dataclass(frozen=True)
class Customer:
    id: str
    name: str
    email: str


CUSTOMERS = (
    Customer("maya", "Maya Okafor", "maya@example.com"),
    Customer("tomas", "Tomas Lindqvist", "tomas@example.com"),
    Customer("priya", "Priya Raman", "priya@example.com"),
)


def find_customer(customer_id: str) -> Customer | None:
    return next((customer for customer in CUSTOMERS if customer.id == customer_id), None)


def identity_token(config: Config, customer_id: str, seconds: float) -> str:
    """What a site's server gives the widget to vouch for its signed-in customer."""
    customer = find_customer(customer_id)
    if customer is None:
        raise ValueError(f"The shop has no customer {customer_id!r}.")
    claims = {
        "sub": customer.id,
        "name": customer.name,
        "email": customer.email,
        "aud": config.channel,
        "exp": int(time.time() + seconds),
    }
    return jwt.encode(claims, config.identity_secret, "HS256")
