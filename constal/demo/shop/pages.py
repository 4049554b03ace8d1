"""The storefront, which embeds the widget as any other site would."""

import hmac
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError

from constal.demo.shop import actions, queries
from constal.demo.shop.config import CUSTOMERS, Config, Customer, find_customer, identity_token
from constal.demo.shop.database import transaction
from constal.demo.shop.help import articles
from constal.demo.shop.schemas import NewTicket

# Cookies ignore ports, so this name must differ from the console's on the same host.
_COOKIE = "larch_customer"
_IDENTITY_SECONDS = 8 * 3600

_templates = Environment(loader=PackageLoader("constal.demo.shop"), autoescape=True, undefined=StrictUndefined)
_templates.filters.update(dollars="${:,.2f}".format, time=queries.time_label)

router = APIRouter(include_in_schema=False)


@router.get("/")
def storefront(request: Request) -> HTMLResponse:
    customer = _signed_in(request)
    if customer is None:
        return _page(request, "storefront.html", customers=CUSTOMERS)
    with transaction(request.app.state.config.database) as db:
        account: dict[str, Any] = {
            "orders": queries.orders(db, customer.id),
            "refunds": queries.refunds(db, customer.id),
            "tickets": queries.tickets(db, customer.id),
            "calls": queries.calls(db, customer.id),
        }
    return _page(request, "account.html", **account)


@router.get("/help")
def help_index(request: Request) -> HTMLResponse:
    return _page(request, "help.html", articles=articles().values(), missing=False)


@router.get("/help/{slug}")
def help_article(request: Request, slug: str) -> HTMLResponse:
    if article := articles().get(slug):
        return _page(request, "article.html", article=article)
    return _page(request, "help.html", status=404, articles=articles().values(), missing=True)


@router.get("/contact")
def contact(request: Request, filed: str = "") -> Response:
    if (customer := _signed_in(request)) is None:
        return RedirectResponse("/", 303)
    with transaction(request.app.state.config.database) as db:
        ticket = next((ticket for ticket in queries.tickets(db, customer.id) if ticket.id == filed), None)
    return _page(request, "contact.html", filed=ticket, problem="", subject="", details="")


@router.post("/contact")
def file_ticket(
    request: Request, subject: Annotated[str, Form()] = "", details: Annotated[str, Form()] = ""
) -> Response:
    if (customer := _signed_in(request)) is None:
        return RedirectResponse("/", 303)
    try:
        new = NewTicket(customer=customer.id, subject=subject, details=details.replace("\r\n", "\n"))
    except ValidationError:
        problem = "Please give a subject of up to 120 characters, and details of up to 2,000."
        return _page(request, "contact.html", 422, filed=None, problem=problem, subject=subject, details=details)
    with transaction(request.app.state.config.database) as db:
        return RedirectResponse(f"/contact?filed={actions.file_ticket(db, new, None).id}", 303)


@router.post("/sign-in")
def sign_in(request: Request, customer: Annotated[str, Form()]) -> RedirectResponse:
    if find_customer(customer) is None:
        raise HTTPException(422, "There is no such customer.")
    response = RedirectResponse("/", 303)
    response.set_cookie(_COOKIE, _cookie(request.app.state.config, customer), httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
def sign_out() -> RedirectResponse:
    response = RedirectResponse("/", 303)
    response.delete_cookie(_COOKIE)
    return response


def _cookie(config: Config, customer_id: str) -> str:
    return f"{customer_id}.{hmac.digest(config.key.encode(), f'cookie:{customer_id}'.encode(), 'sha256').hex()}"


def _signed_in(request: Request) -> Customer | None:
    given = request.cookies.get(_COOKIE, "")
    customer_id = given.partition(".")[0]
    genuine = hmac.compare_digest(given.encode(), _cookie(request.app.state.config, customer_id).encode())
    return find_customer(customer_id) if genuine else None


def _page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    config: Config = request.app.state.config
    customer = _signed_in(request)
    constal = config.constal_url.rstrip("/")
    html = _templates.get_template(template).render(
        context,
        customer=customer,
        identity=identity_token(config, customer.id, _IDENTITY_SECONDS) if customer else "",
        constal_url=constal,
        channel=config.channel,
        model_note=config.model_note,
    )
    policy = (
        f"default-src 'none'; img-src 'self'; script-src 'self' {constal}; style-src 'self' {constal}; "
        f"frame-src {constal}; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    return HTMLResponse(html, status, {"Content-Security-Policy": policy, "Cache-Control": "no-store"})
