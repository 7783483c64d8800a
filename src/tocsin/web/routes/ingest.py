"""Routes that load uploaded files, and list and remove the data sets."""

import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, UploadFile

from tocsin._core.clock import to_datetime
from tocsin.app import data_sets, retention
from tocsin.app.ingest import (
    DateOrder,
    Interview,
    Question,
    by_field,
    choose_readers,
    ingest_files,
    parse_columns,
    preview,
)
from tocsin.errors import InputError, NotFoundError
from tocsin.signals.loading import File, Reader
from tocsin.signals.sources import fixtures
from tocsin.web.site import OPERATOR_ONLY, CurrentSite, Json

router = APIRouter(prefix="/api/v1", tags=["controls"], dependencies=[OPERATOR_ONLY])


Name = Annotated[str | None, Form(description="Reads them as your own table of this name.")]
Columns = Annotated[list[str] | None, Form(description="FIELD=HEADER")]
Update = Annotated[bool, Form(description="A row overwrites the record with its id, whatever that says.")]
Replace = Annotated[bool, Form(description="The data set loses the records that are not in the files.")]


def _readers(
    site: CurrentSite,
    name: Name = None,
    column: Columns = None,
    date_order: Annotated[DateOrder | None, Form()] = None,
    timezone: Annotated[str | None, Form(description="The zone of times that state none.")] = None,
) -> list[Reader]:
    columns = parse_columns(column or [])
    readers = choose_readers(site.workspace.directory, name, columns, date_order, timezone)
    return readers if site.is_demo else [Reader(fixtures.REFUSAL, None), *readers]


Readers = Annotated[list[Reader], Depends(_readers)]


@router.post("/ingest")
def upload(
    site: CurrentSite,
    files: list[UploadFile],
    readers: Readers,
    name: Name = None,
    update: Update = False,
    replace: Replace = False,
    ask: Annotated[bool, Form(description="Gives unnamed or unclear tables back as `questions`.")] = False,
) -> Json:
    """Loads files as `tocsin ingest` does.

    `errors` has a line for each file that cannot be read, and `notes` says what was assumed or left out.
    """
    interview = Interview(is_named=name is not None)
    if ask:
        readers = [interview.around(reader) for reader in readers]
    with tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
        saved = [_save(file, Path(scratch, str(number))) for number, file in enumerate(files)]
        report = ingest_files(
            site.workspace, saved, readers, update=update, replace=replace, are_uploads=True
        )
    first, last = report.extent or (None, None)
    return Json(
        asdict(report.counts)
        | {
            "errors": report.errors,
            "notes": [*report.notes, *filter(None, [retention.notice(site.workspace)])],
        }
        | {"first": to_datetime(first), "last": to_datetime(last)}
        | {"questions": [_shown(question, saved) for question in interview.questions]}
    )


@router.post("/ingest/preview")
def preview_upload(
    site: CurrentSite,
    files: UploadFile,
    readers: Readers,
    column: Columns = None,
    update: Update = False,
    replace: Replace = False,
) -> Json:
    """The first records that one file would give, and where they would go. Nothing is stored."""
    with tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
        saved = _save(files, Path(scratch, "upload"))
        return Json(
            asdict(
                preview(
                    site.workspace,
                    saved,
                    readers,
                    by_field(parse_columns(column or [])),
                    update=update or replace,
                )
            )
        )


@router.get("/data-sets")
def list_data_sets(site: CurrentSite) -> Json:
    """The user's own tables."""
    return Json(data_sets.listing(site.workspace, None).to_dicts())


@router.delete("/data-sets/{name}")
def remove_data_set(site: CurrentSite, name: str) -> Json:
    """Deletes a data set with all of its records."""
    try:
        return Json(data_sets.remove(site.workspace, name).row(0, named=True))
    except InputError as error:
        raise NotFoundError(str(error)) from None


def _save(upload: UploadFile, path: Path) -> File:
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return File(path, upload.filename or "upload")


def _shown(question: Question, uploads: list[File]) -> dict[str, Any]:
    """With the number of its upload, since a browser alters some names as it sends them."""
    names = [upload.name for upload in uploads]
    holder = max((name for name in names if question.file.startswith(name)), key=len)
    return asdict(question) | {"upload": names.index(holder)}
