"""One table, saved in the many ways that people and programs save it."""

import csv
import io
import json
import math
from datetime import date, time

import polars as pl
import xlsxwriter

from tests.support.feeds import import_files
from tocsin.app.ingest import choose_readers, ingest_files
from tocsin.errors import InputError
from tocsin.signals.batch import Batch
from tocsin.signals.loading import File
from tocsin.signals.store.ingest import Counts


def delimited(rows, separator=",", **options):
    """`rows` are dictionaries, and the first one's keys are the header."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options)
    writer.writerows(grid(rows))
    return text.getvalue()


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def workbook(*sheets):
    """Each sheet is a list of lists of cells."""
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"strings_to_urls": False}) as book:
        styles = {date: book.add_format({"num_format": 22}), time: book.add_format({"num_format": 20})}
        for cells in sheets:
            sheet = book.add_worksheet()
            for down, row in enumerate(cells):
                for right, cell in enumerate(row):
                    style = next((style for kind, style in styles.items() if isinstance(cell, kind)), None)
                    sheet.write(down, right, cell, style)
    return data.getvalue()


def parquet(rows):
    data = io.BytesIO()
    pl.DataFrame(rows).write_parquet(data)
    return data.getvalue()


def with_decimal_commas(rows):
    return [
        {name: str(cell).replace(".", ",") if isinstance(cell, float) else cell for name, cell in row.items()}
        for row in rows
    ]


def _renamed(rows, rename):
    return [{rename(name): cell for name, cell in row.items()} for row in rows]


TITLE = [["Incidents, by day"], ["Exported", "2025-01-31", 'by "the desk'], []]

SAVED_AS = {
    "csv": delimited,
    "tabs": lambda rows: delimited(rows, "\t"),
    "bars": lambda rows: delimited(rows, "|"),
    "semicolons and decimal commas": lambda rows: "sep=;\n" + delimited(with_decimal_commas(rows), ";"),
    "quoted decimal commas": lambda rows: delimited(with_decimal_commas(rows), quoting=csv.QUOTE_ALL),
    "windows": lambda rows: delimited(rows, lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16": lambda rows: delimited(rows, "\t").encode("utf-16"),
    "old mac": lambda rows: delimited(rows).replace("\n", "\r"),
    "title rows": lambda rows: 'Incidents, by day\nExported,2025-01-31,by "the desk\n\n' + delimited(rows),
    "empty rows": lambda rows: delimited(rows, lineterminator="\n,,,\n  \n\n"),
    "spaces after commas": lambda rows: delimited(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "upper case": lambda rows: delimited(_renamed(rows, lambda name: f" {name.upper().replace('_', ' ')} ")),
    "reversed": lambda rows: delimited([dict(reversed(row.items())) for row in rows]),
    "files joined": lambda rows: delimited(rows[:1]) + "\ufeff" + delimited(rows[1:]),
    "xlsx": lambda rows: workbook(grid(rows)),
    "xlsx with a cover": lambda rows: workbook(TITLE, [], TITLE + [[None, *row] for row in grid(rows)]),
    "xlsx in two sheets": lambda rows: workbook(grid(rows[:1]), grid(rows[1:])),
    "parquet": parquet,
    "json": lambda rows: json.dumps(rows, indent=1),
    "json from pandas, fenced": lambda rows: (
        "```json\n" + json.dumps([row | {"gap": math.nan} for row in rows]) + "\n```"
    ),
    "json lines": lambda rows: "\r\n".join(map(json.dumps, rows)),
    "json reply": lambda rows: json.dumps({"messages": [{"text": "hello"}], "data": rows}),
}


def ingest(
    workspace, content, file="table.csv", *, update=False, replace=False, are_uploads=False, **described
):
    """As `tocsin ingest` does it. Gives the report."""
    path = workspace.directory / file
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    readers = choose_readers(workspace.directory, **described)
    files = [File(path, path.name if are_uploads else str(path))]
    return ingest_files(workspace, files, readers, update=update, replace=replace, are_uploads=are_uploads)


def read(content, directory, file="table.csv", **described):
    """The batch, without a store. A file that is refused raises its one line."""
    path, batches = directory / file, []
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    readers = choose_readers(directory, **described)
    report = import_files([File(path, file)], readers, lambda batch: batches.append(batch) or Counts())
    if report.errors:
        raise InputError(*report.errors)
    return Batch.join(batches)
