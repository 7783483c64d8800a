"""The snapshot API's application: its error replies, CORS headers, rate limit and metrics."""

import ipaddress
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPMethod
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin._core.clock import Clock, now
from tocsin._core.retry import RateLimit
from tocsin.app.snapshot_queries import SnapshotQueries, open_root
from tocsin.errors import ConfigError, InputError, StoreError
from tocsin.signals.snapshots.reader import SnapshotReader, UnpublishedError
from tocsin.web import listener
from tocsin.web.guard import error
from tocsin.web.snapshot_api import routes

log = logging.getLogger(__name__)

PATHS = ("/health", "/meta", "/buckets", "/events", "/metrics", "/openapi.json")

_LOGGED_FAULTS_A_MINUTE = 4
_STARTUP_CHECK_SECONDS = 5
_RETRY_SOON = {"Retry-After": "5"}
_DURATION_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

# A load balancer that is refused its probe takes a healthy copy out of service.
_UNLIMITED = ("/health", "/metrics")
# Sent whether or not the request names an origin, so that a cache may give one reply to everybody.
_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Expose-Headers": "ETag, Retry-After",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}
_PREFLIGHT = {
    "Allow": "GET, HEAD, OPTIONS",
    "Access-Control-Allow-Methods": "GET, HEAD",
    "Access-Control-Allow-Headers": "*",
    "Access-Control-Max-Age": "86400",
}


@dataclass(frozen=True)
class Limits:
    requests_a_minute: int  # of one address; 0 for any number
    timeout: float


def serve(
    root: str, host: str, port: int, limits: Limits, proxies: list[str], on_ready: Callable[[str], None]
) -> None:
    """Serve the snapshots under `root` until the process is told to stop. `on_ready` gets the URL."""
    trusted = [_network(each) for each in proxies]
    reader = open_root(root)
    app = create_app(reader, limits)
    with listener.listen(host, port) as socket:
        _check_root(reader)
        listener.run(app, socket, on_ready, grace=int(limits.timeout) + 1, forwarded_allow_ips=trusted)


def create_app(reader: SnapshotReader, limits: Limits, clock: Clock = now) -> FastAPI:
    queries, metrics = SnapshotQueries(reader), Metrics()
    log_limit = RateLimit(_LOGGED_FAULTS_A_MINUTE)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        queries.close()

    app = FastAPI(
        title="Tocsin snapshots",
        summary="Published records and scores, read-only.",
        version=version("tocsin"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )
    app.state.queries, app.state.metrics = queries, metrics
    app.state.clock, app.state.timeout = clock, limits.timeout
    app.include_router(routes.router)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(_PublicApiMiddleware, RateLimit(limits.requests_a_minute), metrics)

    async def refuse(_: Request, fault: Exception) -> Response:
        match fault:
            case InputError():
                return error(400, str(fault))
            case RequestValidationError():
                return error(400, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in fault.errors()))
            case HTTPException():
                return error(fault.status_code, f"no such route; there are {', '.join(PATHS)}")
            case UnpublishedError():
                return error(503, "no snapshot has been published yet", _RETRY_SOON)
            case StoreError():
                if not log_limit.acquire("", time.monotonic()):
                    log.error("%s", fault)  # it names paths and buckets, which are not for the public
                return error(503, "the snapshots cannot be read just now; try again shortly", _RETRY_SOON)
            case TimeoutError():
                late = f"no answer within {limits.timeout:g} s"
                return error(504, f"{late}; try again, or ask for a shorter span")
        return error(500, "an internal fault; the server's log has the cause")

    for kind in (InputError, RequestValidationError, HTTPException, StoreError, TimeoutError, Exception):
        app.add_exception_handler(kind, refuse)
    return app


class Metrics:
    """Counts and durations of requests, for Prometheus.

    Callers choose the path and the method, so any but the known ones share the label `other`.
    """

    def __init__(
        self,
    ) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._requests = Counter(
            "http_requests", "Requests answered.", ["path", "method", "status"], registry=self._registry
        )
        self._durations = Histogram(
            "http_request_duration_seconds",
            "Time from a request to the last byte of its reply.",
            ["path", "method"],
            buckets=_DURATION_BUCKETS,
            registry=self._registry,
        )

    def count(self, path: str, method: str, status: int, seconds: float) -> None:
        labels = path if path in PATHS else "other", method if method in HTTPMethod.__members__ else "other"
        self._requests.labels(*labels, status).inc()
        self._durations.labels(*labels).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)


def _check_root(reader: SnapshotReader) -> None:
    """Warn if the root is empty or down, since that may come right. A wrong set-up raises."""
    try:
        with suppress(TimeoutError):
            ThreadPoolExecutor(1).submit(reader.latest).result(_STARTUP_CHECK_SECONDS)
    except StoreError as fault:
        log.warning("Answering 503 for now: %s", fault)


def _network(text: str) -> str:
    """Validate a proxy's address. Uvicorn would take a misspelt one for a name that never matches."""
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ConfigError(
            f"{text!r} is not an address or a network; write --trusted-proxy 127.0.0.1 or 10.0.0.0/8"
        ) from None


class _PublicApiMiddleware:
    """Middleware that opens the API to all origins, refuses writes, limits each address and counts."""

    def __init__(self, app: ASGIApp, limit: RateLimit, metrics: Metrics) -> None:
        self._app, self._limit, self._metrics = app, limit, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, began = 500, time.monotonic()

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            await (self._own_reply(scope, began) or self._app)(scope, receive, send_with_headers)
        finally:
            self._metrics.count(scope["path"], scope["method"], status, time.monotonic() - began)
        return None

    def _own_reply(self, scope: Scope, now: float) -> Response | None:
        if scope["method"] == "OPTIONS":
            return Response(status_code=204, headers=_PREFLIGHT)
        if scope["method"] not in ("GET", "HEAD"):
            return error(405, "this service is read-only; use GET", {"Allow": _PREFLIGHT["Allow"]})
        address = scope["client"][0] if scope.get("client") else ""
        if scope["path"] not in _UNLIMITED and (wait := math.ceil(self._limit.acquire(address, now))):
            return error(429, f"too many requests; try again in {wait} s", {"Retry-After": str(wait)})
        return None
