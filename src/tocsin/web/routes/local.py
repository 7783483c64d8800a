"""How commands on this machine use the store while the server has it open. Not a public interface."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse

from tocsin.app import rpc
from tocsin.errors import NotFoundError
from tocsin.web.site import CurrentSite

router = APIRouter(prefix="/local", include_in_schema=False)


async def _body(request: Request) -> bytes:
    if not request.state.is_local:
        raise NotFoundError("Not Found")
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


@router.post("/{name}")
def run_operation(site: CurrentSite, name: str, body: Body) -> Response:
    return StreamingResponse(rpc.find_operation(name).serve(site.workspace, body))
