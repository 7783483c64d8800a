"""The Media page and its route. A search is a POST, so that it is in no address, history or proxy's log."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from fastapi import APIRouter, Body, Form, Request, Response

from tocsin.app import media
from tocsin.errors import InputError
from tocsin.signals import videos
from tocsin.signals.media import Results
from tocsin.web.dependencies import OPERATOR_ONLY, CurrentSite, Site
from tocsin.web.replies import Json
from tocsin.web.routes.pages import render

router = APIRouter(tags=["media"], dependencies=[OPERATOR_ONLY])

# A browser would otherwise look up the host of every link on the page.
_NO_TRACE = {"Cache-Control": "no-store", "X-DNS-Prefetch-Control": "off"}


@router.post("/api/v1/media")
def search_media(
    site: CurrentSite,
    place: Annotated[str, Body()],
    topic: Annotated[str, Body()] = "",
    last: Annotated[Literal["24h", "3d", "7d", "30d"], Body()] = "24h",
) -> Json[Results]:
    """Ask the providers for videos. The hits are newest first, and `providers` says how each fared."""
    reply = Json(media.search(site.workspace, place, topic, last))
    reply.headers.update(_NO_TRACE)
    return reply


@router.get("/media", include_in_schema=False)
def media_page(request: Request, site: CurrentSite, place: str = "", topic: str = "") -> Response:
    """Show the form. A link may fill it in, but never searches."""
    return _page(request, site, None, place=place, topic=topic, last="24h")


@router.post("/media", include_in_schema=False)
def search_from_page(
    request: Request,
    site: CurrentSite,
    place: Annotated[str, Form()] = "",
    topic: Annotated[str, Form()] = "",
    last: Annotated[str, Form()] = "24h",
) -> Response:
    form: dict[str, Any] = {"place": place, "topic": topic, "last": last}
    try:
        return _page(request, site, media.search(site.workspace, place, topic, last), **form)
    except InputError as error:
        return _page(request, site, None, 400, error=str(error), **form)


def _page(request: Request, site: Site, results: Results | None, status: int = 200, **form: Any) -> Response:
    urls = [hit.url for hit in results.hits] if results else []
    players = {url: player for url in urls if (player := videos.player(url))}
    files = {url for url in urls if videos.is_file(url)} - players.keys()
    offline = site.workspace.offline
    response = render(
        request, site, "media", status, results=results, players=players, files=files, offline=offline, **form
    )
    response.headers.update(_NO_TRACE)
    if hosts := sorted({"{0.scheme}://{0.netloc}".format(urlsplit(player)) for player in players.values()}):
        response.headers["Content-Security-Policy"] += f"; frame-src {' '.join(hosts)}"
    if files:  # any host, since a file's address often redirects
        response.headers["Content-Security-Policy"] += "; media-src http: https:"
    return response
