"""What every request to the snapshot API passes through: CORS headers, the rate limit and metrics."""

import math
import time
from collections.abc import Collection
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin._core.retry import RateLimit
from tocsin.web.guard import error

METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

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


class Metrics:
    """Counts and durations of requests, for Prometheus.

    Callers choose the path and the method, so any but the known ones share the label `other`.
    """

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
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
        labels = (
            path if path in self._paths else "other",
            method if method in HTTPMethod.__members__ else "other",
        )
        self._requests.labels(*labels, status).inc()
        self._durations.labels(*labels).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)


class PublicApiMiddleware:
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
