"""Stands before every route: opens it to all origins, limits each address, and counts what happens."""

import ipaddress
import math
import time
from collections import OrderedDict
from collections.abc import Collection
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin._core.clock import MINUTE
from tocsin.web.guard import error

# JOINED: Counts of requests, for Prometheus.


METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """Callers choose the path and the method, so any but the known ones share the label `other`."""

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
            buckets=_SECONDS,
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


# JOINED: How often an address may ask.


MOST_ADDRESSES = 100_000


class RateLimit:
    """A token bucket for each address, which holds a minute's allowance and refills steadily."""

    def __init__(self, per_minute: int, most_addresses: int = MOST_ADDRESSES) -> None:
        self._allowance, self._most = per_minute, most_addresses
        # Tokens left, and when. The address that has been quiet for longest is first, and is forgotten first.
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def wait(self, address: str, now: float) -> float:
        """0 if this request may pass, which spends a token; else the seconds until one may."""
        if not self._allowance:
            return 0
        key, a_second = _subscriber(address), self._allowance / MINUTE
        left, then = self._buckets.pop(key, (self._allowance, now))
        tokens = min(self._allowance, left + (now - then) * a_second)
        self._buckets[key] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._buckets) > self._most:
            self._buckets.popitem(last=False)
        return max(0, (1 - tokens) / a_second)


def _subscriber(address: str) -> str:
    """An IPv6 customer is given a whole /64, and could otherwise ask from a new address every time."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return ""
    if parsed.version == 4:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Address(int(parsed) >> 64 << 64))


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


class PublicApiMiddleware:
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
        if scope["path"] not in _UNLIMITED and (wait := math.ceil(self._limit.wait(address, now))):
            return error(429, f"too many requests; try again in {wait} s", {"Retry-After": str(wait)})
        return None
