"""The map and the general pages, signing in and out, and `render`, which makes every page."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import jinja2
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from msgspec.structs import asdict

from tocsin._core.health import WORKING, State, verdict
from tocsin.app import data_sets, health, signals
from tocsin.app.demo import FIRST_TOWN
from tocsin.config import CONFIG_FILE
from tocsin.errors import StoreError
from tocsin.web import public, template_filters
from tocsin.web.auth import COOKIE, COOKIE_SECONDS, TOO_MANY_TOKENS
from tocsin.web.dependencies import OPERATOR_ONLY, CurrentSite, Site, Visible

_LOG_ROWS = 200

router = APIRouter(include_in_schema=False)


def _utc(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else "—"


def _tone(state: State) -> str:
    """Return the colour of the badge for a source's state."""
    return {"fault": "bad", "warning": "warn"}.get(verdict(state), "good" if state in WORKING else "idle")


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {"utc": _utc, "tone": _tone, **template_filters.FILTERS}
templates.globals |= {"version": version("tocsin"), "demo_town": FIRST_TOWN}


@router.get("/")
def map_page(request: Request, site: CurrentSite) -> Response:
    settings = site.workspace.settings.read()
    return render(request, site, "map", settings=public.fields(request, asdict(settings), public.SETTINGS))


@router.get("/sources")
def sources_page(request: Request, site: CurrentSite, visible: Visible) -> Response:
    workspace = site.workspace
    status = public.status(request, health.status(workspace, visible, is_demo=site.is_demo))
    if not request.state.is_operator:
        return render(request, site, "sources", status=status)
    return render(
        request,
        site,
        "sources",
        status=status,
        data_sets=data_sets.listing(workspace).to_dicts(),
        without_feeds=health.records_without_feeds(workspace),
        log=signals.log(workspace, _LOG_ROWS).reverse().to_dicts(),
        failing_watched=[each for each in workspace.monitor.sources() if each["state"] == "failing"],
        is_anybody_told=any(target["health"] for target in workspace.zones.targets.rows()),
    )


@router.get("/settings", dependencies=[OPERATOR_ONLY])
def settings_page(request: Request, site: CurrentSite) -> Response:
    directory = site.workspace.directory
    settings = site.workspace.settings.read()
    return render(
        request, site, "settings", settings=settings, data_dir=directory, config_file=directory / CONFIG_FILE
    )


@router.get("/about")
def about_page(request: Request, site: CurrentSite) -> Response:
    return render(request, site, "about")


@router.get("/login")
def login_page(request: Request, site: CurrentSite, next: str = "") -> Response:
    return _redirect(site, next) if request.state.is_operator else render(request, site, "login", next=next)


@router.post("/login")
def sign_in(
    request: Request, site: CurrentSite, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = ""
) -> Response:
    policy, again = site.policy, partial(render, request, site, "login", next=next)
    if site.wrong_tokens.are_too_many(request.client):
        return again(429, error=TOO_MANY_TOKENS)
    if not policy.is_token(token.strip()):
        site.wrong_tokens.add(request.client)
        return again(401, error="That is not the token.")
    response = _redirect(site, next)
    is_secure = request.headers.get("origin", "").startswith("https:")
    site.sign_ins.end(request.cookies.get(COOKIE, ""))  # or the cookie that this one replaces would live on
    cookie, path = site.sign_ins.begin(), _cookie_path(site)
    response.set_cookie(COOKIE, cookie, COOKIE_SECONDS, path=path, httponly=True, secure=is_secure)
    return response


@router.post("/logout")
def sign_out(request: Request, site: CurrentSite) -> Response:
    site.sign_ins.end(request.cookies.get(COOKIE, ""))
    response = _redirect(site, "")
    response.delete_cookie(COOKIE, _cookie_path(site))
    return response


def _cookie_path(site: Site) -> str:
    """Return the cookie's path, which keeps it from the proxy's other sites."""
    return site.policy.path_prefix or "/"


def _redirect(site: Site, page: str) -> Response:
    """Redirect within this site. Two slashes would name another host; the response escapes a backslash."""
    return RedirectResponse(f"{site.policy.path_prefix}/{page.lstrip('/')}", 303)


def fault_page(request: Request, site: Site, status: int, reason: str) -> Response:
    """Render the page that a browser gets in place of a JSON error."""
    heading = "Not found" if status == 404 else "This page cannot be shown"
    if status == 404:  # the cure that follows the cause names a command, which a visitor cannot run
        reason = "There is no page at this address" if reason == heading else reason.partition(";")[0]
    return render(request, site, "fault", status, heading=heading, reason=reason)


def render(request: Request, site: Site, page: str, status_code: int = 200, **context: Any) -> Response:
    """Render the template `page` with the context that all pages share, under the pages' security policy."""
    basemap_url, held = "", None
    with suppress(StoreError):  # a damaged store must still get the page that says so
        basemap_url = site.workspace.settings.read().basemap_url
        held = signals.retention_warning(site.workspace) if request.state.is_operator else None
    html = templates.get_template(f"{page}.html").render(
        base=f"{site.policy.path_prefix}{request.scope['root_path']}/",
        page=page,
        demo=site.is_demo,
        operator=request.state.is_operator,
        protected=bool(site.policy.token),
        held_deletion=held,
        **context,
    )
    tiles = urlsplit(basemap_url)
    tile_host = f" {tiles.scheme}://{tiles.netloc}" if tiles.netloc else ""
    policy = (
        f"default-src 'self'; img-src 'self' data: blob:{tile_host}; connect-src 'self'{tile_host}; "
        "worker-src 'self' blob:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    )
    return HTMLResponse(html, status_code, {"Content-Security-Policy": policy})
