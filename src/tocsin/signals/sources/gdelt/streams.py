"""GDELT's options, and its two streams of Events files: from English news and from translated news."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from tocsin._core.clock import MINUTE, to_datetime
from tocsin.config import Days, Options, Url

SLOT = 15 * MINUTE  # GDELT publishes one file for each
FIRST_SLOT = 1_424_300_400  # 2015-02-18 23:00, when version 2.0 began
STAMP = "%Y%m%d%H%M%S"

Theme = Annotated[str, msgspec.Meta(pattern=r"^\w+$")]


class GdeltOptions(Options, frozen=True):
    events_url: Url = "https://data.gdeltproject.org/gdeltv2"
    history_days: Days = 28
    doc_url: Url = "https://api.gdeltproject.org/api/v2/doc/doc"
    doc_query: str = "(protest OR unrest OR flood OR earthquake OR wildfire OR election OR strike)"
    doc_themes: tuple[Theme, ...] = ()


@dataclass(frozen=True)
class Stream:
    """A series of Events files, one for each slot. `listing` names the newest."""

    feed: str
    title: str
    listing: str
    suffix: str

    def file_name(self, slot: int) -> str:
        return f"{to_datetime(slot):{STAMP}}{self.suffix}"


ENGLISH = Stream("gdelt-events", "GDELT Events", "lastupdate.txt", ".export.CSV.zip")
TRANSLATED = Stream(
    "gdelt-translation",
    "GDELT Events, translated news",
    "lastupdate-translation.txt",
    ".translation.export.CSV.zip",
)
