"""What routes depend on: the site they serve, who is asking, and what that person selected."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Query, Request, Response

from tocsin.app.notices import Notices
from tocsin.app.scheduler import Scheduler
from tocsin.app.workspace import Workspace
from tocsin.signals.selection import Selection
from tocsin.web import public
from tocsin.web.auth import Policy, SignIns
from tocsin.web.guard import Attempts
from tocsin.web.public import NotOperatorError


@dataclass(frozen=True)
class Site:
    workspace: Workspace
    scheduler: Scheduler
    policy: Policy
    is_demo: bool = False
    attempts: Attempts = field(default_factory=Attempts)

    @cached_property
    def sign_ins(self) -> SignIns:
        return SignIns(self.workspace.directory, self.policy.token, self.workspace.clock)


class Json(Response):
    """Skips FastAPI's conversion, which is slow on thousands of cells."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]


async def _visible(request: Request, site: CurrentSite) -> Selection:
    return Selection() if request.state.is_operator else public.records(site.workspace)


async def _desk(request: Request, site: CurrentSite) -> Notices:
    return site.workspace.notices if request.state.is_operator else public.PublicNotices(site.workspace)


Visible = Annotated[Selection, Depends(_visible)]
VisibleNotices = Annotated[Notices, Depends(_desk)]
Words = Annotated[
    list[str] | None, Query(max_length=100, description="Repeated, or a comma list. Any may match.")
]


async def _selected(
    visible: Visible,
    start: Annotated[str | None, Query(description="ISO 8601; UTC unless it has an offset.")] = None,
    end: Annotated[str | None, Query(description="Not included.")] = None,
    kind: Words = None,
    source: Words = None,
    theme: Words = None,
    country: Words = None,
    bbox: Annotated[str | None, Query(description="west,south,east,north")] = None,
    min_confidence: float = 0,
    has_video: bool = False,
) -> Selection:
    selection = Selection.parse(start, end, kind, source, theme, country, bbox, min_confidence, has_video)
    return replace(selection, hidden_sources=visible.hidden_sources)


Selected = Annotated[Selection, Depends(_selected)]


async def _operator_only(request: Request) -> None:
    if not request.state.is_operator:
        raise NotOperatorError


OPERATOR_ONLY = Depends(_operator_only)
