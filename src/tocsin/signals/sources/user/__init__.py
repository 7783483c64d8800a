"""The user's own tables: any file with a time and a position."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from tocsin.formats.tables.dates import DateOrder
from tocsin.signals.source import Source
from tocsin.signals.sources.user import files
from tocsin.signals.sources.user.rows import NAME

SOURCE = Source(name=NAME, title="Tables", read=partial(files.read, files.Description()), revises=True)


def source(
    name: str | None, columns: Mapping[str, str], date_order: DateOrder | None, timezone: str | None = None
) -> Source:
    """`columns` gives the header of each field that the usual names would not find."""
    return replace(SOURCE, read=partial(files.read, files.Description(name, columns, date_order, timezone)))
