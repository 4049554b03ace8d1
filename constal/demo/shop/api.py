"""The JSON API that Constal calls."""

import hmac
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from constal.demo.shop import actions, queries
from constal.demo.shop.config import Config
from constal.demo.shop.database import transaction
from constal.demo.shop.schemas import Call, NewCall, NewRefund, NewTicket, Order, Problem, Refund, Slot, Ticket

_SLOTS_OFFERED = 6

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Key = Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255)]


def _authorized(request: Request, bearer: Bearer) -> Config:
    config: Config = request.app.state.config
    if bearer is None or not hmac.compare_digest(bearer.credentials.encode(), config.key.encode()):
        raise HTTPException(401, "Send the shop's API key as a bearer token.", {"WWW-Authenticate": "Bearer"})
    return config


Shop = Annotated[Config, Depends(_authorized)]
router = APIRouter(responses={"4XX": {"model": Problem, "description": "Refused, and nothing has changed"}})


@router.get("/orders")
def list_orders(shop: Shop, customer: str | None = None) -> list[Order]:
    with transaction(shop.database) as db:
        return queries.orders(db, customer)


@router.get("/orders/{order_id}")
def get_order(shop: Shop, order_id: str, customer: str | None = None) -> Order:
    with transaction(shop.database) as db:
        return queries.order(db, order_id, customer)


@router.get("/refunds")
def list_refunds(shop: Shop, customer: str | None = None, key: str | None = None) -> list[Refund]:
    """`key` finds the refund that was made under that Idempotency-Key."""
    with transaction(shop.database) as db:
        return queries.refunds(db, customer, key)


@router.post("/refunds", status_code=201)
def create_refund(shop: Shop, new: NewRefund, key: Key = None) -> Refund:
    """Refund a delivered order, up to what is left of its total."""
    with transaction(shop.database) as db:
        return actions.refund(db, new, key)


@router.get("/tickets")
def list_tickets(shop: Shop, customer: str | None = None) -> list[Ticket]:
    with transaction(shop.database) as db:
        return queries.tickets(db, customer)


@router.post("/tickets", status_code=201)
def create_ticket(shop: Shop, new: NewTicket, key: Key = None) -> Ticket:
    with transaction(shop.database) as db:
        return actions.file_ticket(db, new, key)


@router.get("/slots")
def list_slots(shop: Shop) -> list[Slot]:
    """The next few times that are free for a call."""
    with transaction(shop.database) as db:
        return queries.free_slots(db)[:_SLOTS_OFFERED]


@router.get("/calls")
def list_calls(shop: Shop, customer: str | None = None) -> list[Call]:
    with transaction(shop.database) as db:
        return queries.calls(db, customer)


@router.post("/calls", status_code=201)
def book_call(shop: Shop, new: NewCall, key: Key = None) -> Call:
    with transaction(shop.database) as db:
        return actions.book_call(db, new, key)
