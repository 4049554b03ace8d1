"""The shop as an ASGI application. It uses neither Constal's database nor its settings."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from constal.demo.shop import api, database, pages
from constal.demo.shop.config import CUSTOMERS, Config, identity_token
from constal.demo.shop.help import ARTICLES

__all__ = ["ARTICLES", "CUSTOMERS", "Config", "create_app", "identity_token"]


def create_app(config: Config) -> FastAPI:
    database.prepare(config.database)
    app = FastAPI(
        title="Larch & Lantern",
        version="1.0.0",
        description="The API of Constal's example shop. Every write honours an Idempotency-Key header.",
        # The interactive documentation pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        exception_handlers={RequestValidationError: _invalid},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.config = config
    app.include_router(api.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """One sentence, like every other refusal, because Constal may show it to the customer."""
    first = error.errors()[0]
    field = [part for part in first["loc"] if isinstance(part, str)][-1]
    return JSONResponse({"detail": f"Invalid {field}: {first['msg'].removeprefix('Value error, ')}."}, 422)
