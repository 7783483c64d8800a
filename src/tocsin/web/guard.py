"""Stands before every route: checks the Host and the Origin, and tells operators from visitors."""

import time
from collections import Counter
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin._core.clock import MINUTE
from tocsin.app.rpc import KEY_HEADER
from tocsin.web import public
from tocsin.web.auth import COOKIE, Policy, SignIns

MAX_UPLOAD = 512 * 2**20
MAX_NOTICE = 8 * 2**20
MAX_BODY = 64 * 2**10
WRONG_TOKENS_A_MINUTE = 10

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "strict-origin-when-cross-origin",
    "Cache-Control": "no-cache",
}


class Attempts:
    """Wrong tokens in this minute, by address, so that guessing is slow."""

    def __init__(self) -> None:
        self._minute = 0
        self._wrong: Counter[str] = Counter()

    def are_spent(self, request: Request) -> bool:
        if (minute := int(time.monotonic() // MINUTE)) != self._minute:
            self._minute, self._wrong = minute, Counter()
        return self._wrong[_address(request)] >= WRONG_TOKENS_A_MINUTE

    def count(self, request: Request) -> None:
        self._wrong[_address(request)] += 1


class Guard:
    def __init__(self, app: ASGIApp, policy: Policy, attempts: Attempts, sign_ins: SignIns) -> None:
        self._app, self._policy, self._attempts, self._sign_ins = app, policy, attempts, sign_ins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if self._is_private(request):
                    headers.setdefault("Cache-Control", "no-store")
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        await (self._refusal(request) or self._limited(request))(scope, receive, send_with_headers)
        return None

    def _refusal(self, request: Request) -> Response | None:
        policy, headers = self._policy, request.headers
        host = headers.get("host", "")
        if not policy.allows_host(host):
            return error(
                403, "This host name is not Tocsin's. Behind a proxy, set public_url in tocsin.toml."
            )
        if "origin" in headers and not policy.allows_origin(headers["origin"], host):
            return error(403, "Requests from other sites are refused.")
        request.state.is_local = policy.is_local_key(headers.get(KEY_HEADER, ""))
        request.state.is_operator = (
            not policy.token or request.state.is_local or request.cookies.get(COOKIE, "") in self._sign_ins
        )

        scheme, _, token = headers.get("authorization", "").partition(" ")
        if not request.state.is_operator and scheme.lower() == "bearer":
            if self._attempts.are_spent(request):
                return error(429, "Too many wrong tokens. Try again in a minute.", {"Retry-After": "60"})
            if not policy.is_token(token.strip()):
                self._attempts.count(request)
                return needs_token(request, policy)
            request.state.is_operator = True

        is_open = public.may_ask(request, policy)
        return None if is_open or request.state.is_operator else needs_token(request, policy)

    def _is_private(self, request: Request) -> bool:
        """Whether the reply is for a signed-in operator, and so must not outlast the sign-in in a cache."""
        is_signed_in = bool(self._policy.token) and getattr(request.state, "is_operator", False)
        return is_signed_in and "/static/" not in request.scope["path"]

    def _limited(self, request: Request) -> ASGIApp:
        if request.state.is_local:
            return self._app
        path = request.scope["path"] if request.state.is_operator else ""
        is_upload = path.endswith(("/api/v1/ingest", "/notices/files"))
        has_shapes = "/notices" in path or "/api/v1/zones" in path
        limit = MAX_UPLOAD if is_upload else MAX_NOTICE if has_shapes else MAX_BODY
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > limit:
            cure = " Load bigger files with the `tocsin` command." if is_upload else ""
            return error(413, f"The request is over the limit of {limit:,} bytes.{cure}")
        return RequestBodyLimitMiddleware(self._app, limit)


def error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def is_for_a_page(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def needs_token(request: Request, policy: Policy) -> Response:
    if request.scope["path"].startswith("/admin/"):
        return error(401, "Unauthorized", {"WWW-Authenticate": "Bearer"})
    if is_for_a_page(request):
        query = request.scope["query_string"].decode("latin-1")
        asked = quote(request.scope["path"].lstrip("/")) + (query and f"?{query}")
        back = asked and f"?{urlencode({'next': asked})}"
        return RedirectResponse(f"{policy.path_prefix}/login{back}", 303)
    return error(
        401, "This needs the token: sign in, or send it as a bearer token.", {"WWW-Authenticate": "Bearer"}
    )


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
