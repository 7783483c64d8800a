"""Routes that load uploaded files, and list and remove the data sets."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, UploadFile

from tocsin.app import data_sets, ingest
from tocsin.errors import InputError, NotFoundError
from tocsin.signals.loading import File, Reader
from tocsin.signals.sources import synthetic
from tocsin.web.dependencies import OPERATOR_ONLY, CurrentSite
from tocsin.web.replies import Json

router = APIRouter(prefix="/api/v1", tags=["controls"], dependencies=[OPERATOR_ONLY])


Name = Annotated[str | None, Form(description="Read them as your own table of this name.")]
Columns = Annotated[list[str] | None, Form(description="FIELD=HEADER")]
Update = Annotated[bool, Form(description="A row overwrites the record with its id, whatever that says.")]
Replace = Annotated[bool, Form(description="The data set loses the records that are not in the files.")]


def _readers(
    site: CurrentSite,
    name: Name = None,
    column: Columns = None,
    date_order: Annotated[ingest.DateOrder | None, Form()] = None,
    timezone: Annotated[str | None, Form(description="The zone of times that state none.")] = None,
) -> list[Reader]:
    columns = ingest.parse_columns(column or [])
    readers = ingest.choose_readers(site.workspace.directory, name, columns, date_order, timezone)
    return readers if site.is_demo else [Reader(synthetic.REFUSAL, None), *readers]


Readers = Annotated[list[Reader], Depends(_readers)]


@router.post("/ingest")
def upload(
    site: CurrentSite,
    files: list[UploadFile],
    readers: Readers,
    name: Name = None,
    update: Update = False,
    replace: Replace = False,
    ask: Annotated[bool, Form(description="Return unnamed or unclear tables as `questions`.")] = False,
) -> Json[ingest.IngestResult]:
    """Load files as `tocsin ingest` does.

    `errors` has a line for each file that cannot be read, and `notes` says what was assumed or left out.
    """
    with tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
        saved = [_save(file, Path(scratch, str(number))) for number, file in enumerate(files)]
        result = ingest.ingest_uploads(
            site.workspace, saved, readers, is_named=name is not None, ask=ask, update=update, replace=replace
        )
    return Json(result)


@router.post("/ingest/preview")
def preview_upload(
    site: CurrentSite,
    files: UploadFile,
    readers: Readers,
    column: Columns = None,
    update: Update = False,
    replace: Replace = False,
) -> Json[ingest.TablePreview]:
    """Show the first records that one file would give, and where they would go. Nothing is stored."""
    with tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
        saved, columns = _save(files, Path(scratch, "upload")), ingest.parse_columns(column or [])
        return Json(ingest.preview(site.workspace, saved, readers, columns, update=update or replace))


@router.get("/data-sets")
def list_data_sets(site: CurrentSite) -> Json[list[dict[str, Any]]]:
    """List the data sets of the user's own tables."""
    return Json(data_sets.listing(site.workspace).to_dicts())


@router.delete("/data-sets/{name}")
def remove_data_set(site: CurrentSite, name: str) -> Json[data_sets.Removal]:
    """Delete a data set with all of its records."""
    try:
        return Json(data_sets.remove(site.workspace, name))
    except InputError as error:
        raise NotFoundError(str(error)) from None


def _save(upload: UploadFile, path: Path) -> File:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return File(path, upload.filename or "upload")
