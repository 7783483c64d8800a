"""How commands on this machine use the store while the server has it open. Not a public interface."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Annotated, Literal

import msgspec
import polars as pl
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse

from tocsin.app import rpc
from tocsin.app.rpc import named
from tocsin.errors import NotFoundError
from tocsin.web.site import CurrentSite

router = APIRouter(prefix="/local", include_in_schema=False)


async def _body(request: Request) -> bytes:
    if not request.state.is_local:
        raise NotFoundError("Not Found")
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


@router.post("/ingest")
def ingest(site: CurrentSite, body: Body) -> Response:
    counts = site.workspace.ingest(rpc.unpack_batch(body))
    return StreamingResponse(rpc.pack_frames([pl.DataFrame([asdict(counts)])]))


@router.post("/run/{name}")
def run(site: CurrentSite, name: str, body: Body) -> Response:
    operation = named(name)
    return StreamingResponse(rpc.pack_frames([operation(site.workspace, operation.decode(body))]))


@router.post("/{operation}")
def ask(
    site: CurrentSite, operation: Literal["events", "buckets", "log", "health", "rescore"], body: Body
) -> Response:
    workspace, query = site.workspace, msgspec.msgpack.decode(body, type=rpc.Query)
    operations: dict[str, Callable[[], Iterable[pl.DataFrame]]] = {
        "events": lambda: workspace.events(query.selection, query.newest),
        "buckets": lambda: workspace.buckets(query.selection, query.newest),
        "log": lambda: [workspace.log(query.newest)],
        "health": lambda: [workspace.health()],
        "rescore": lambda: [workspace.rescore()],
    }
    return StreamingResponse(rpc.pack_frames(operations[operation]()))
