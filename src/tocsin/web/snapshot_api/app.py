"""Puts the routes together behind the gate, and runs them."""

import ipaddress
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from tocsin._core import clock as times
from tocsin._core.storage import open_storage
from tocsin.app.snapshot_queries import SnapshotQueries
from tocsin.errors import ConfigError, InputError, StoreError
from tocsin.signals.snapshots.reader import SnapshotReader, UnpublishedError
from tocsin.web import listener as listening
from tocsin.web.guard import error
from tocsin.web.snapshot_api import routes
from tocsin.web.snapshot_api.middleware import Metrics, PublicApiMiddleware, RateLimit

log = logging.getLogger(__name__)

PATHS = ("/health", "/meta", "/buckets", "/events", "/metrics", "/openapi.json")

_COMPLAINTS_A_MINUTE = 4
_SECONDS_FOR_A_FIRST_LOOK = 5
_SOON = {"Retry-After": "5"}


@dataclass(frozen=True)
class Limits:
    requests_a_minute: int  # of one address; 0 for any number
    timeout: float


def serve(
    root: str, host: str, port: int, limits: Limits, proxies: list[str], on_ready: Callable[[str], None]
) -> None:
    trusted = [_network(each) for each in proxies]
    shelf = SnapshotReader(open_storage(root))
    app = create_app(shelf, limits)
    with listening.listen(host, port) as listener:
        _first_look(shelf)
        listening.run(app, listener, on_ready, grace=int(limits.timeout) + 1, forwarded_allow_ips=trusted)


def create_app(shelf: SnapshotReader, limits: Limits, clock: times.Clock = times.now) -> FastAPI:
    answerer, metrics = SnapshotQueries(shelf, limits.timeout), Metrics(PATHS)
    complaints = RateLimit(_COMPLAINTS_A_MINUTE)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        answerer.close()

    app = FastAPI(
        title="Tocsin snapshots",
        summary="Published records and scores, read-only.",
        version=version("tocsin"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )
    app.state.answerer, app.state.metrics, app.state.clock = answerer, metrics, clock
    app.include_router(routes.router)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(PublicApiMiddleware, RateLimit(limits.requests_a_minute), metrics)

    @app.exception_handler(InputError)
    async def bad_value(_: Request, fault: InputError) -> Response:
        return error(400, str(fault))

    @app.exception_handler(RequestValidationError)
    async def bad_request(_: Request, fault: RequestValidationError) -> Response:
        return error(400, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in fault.errors()))

    @app.exception_handler(HTTPException)
    async def no_route(_: Request, fault: HTTPException) -> Response:
        return error(fault.status_code, f"no such route; there are {', '.join(PATHS)}")

    @app.exception_handler(UnpublishedError)
    async def unpublished(_: Request, __: UnpublishedError) -> Response:
        return error(503, "no snapshot has been published yet", _SOON)

    @app.exception_handler(StoreError)
    async def unreadable(_: Request, fault: StoreError) -> Response:
        if not complaints.wait("", time.monotonic()):
            log.error("%s", fault)  # it names paths and buckets, which are not for the public
        return error(503, "the snapshots cannot be read just now; try again shortly", _SOON)

    @app.exception_handler(TimeoutError)
    async def too_slow(_: Request, __: TimeoutError) -> Response:
        return error(504, f"no answer within {limits.timeout:g} s; try again, or ask for a shorter span")

    @app.exception_handler(Exception)
    async def unforeseen(_: Request, __: Exception) -> Response:
        return error(500, "an internal fault; the server's log has the cause")

    return app


def _first_look(shelf: SnapshotReader) -> None:
    """A wrong set-up ends the command. A root that is empty or down may come right, so it gets a warning."""
    try:
        with suppress(TimeoutError):
            ThreadPoolExecutor(1).submit(shelf.latest).result(_SECONDS_FOR_A_FIRST_LOOK)
    except StoreError as fault:
        log.warning("Answering 503 for now: %s", fault)


def _network(text: str) -> str:
    """Uvicorn would take a misspelt address for a name that never matches."""
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ConfigError(
            f"{text!r} is not an address or a network; write --trusted-proxy 127.0.0.1 or 10.0.0.0/8"
        ) from None
