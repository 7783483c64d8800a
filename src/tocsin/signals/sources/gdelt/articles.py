"""The reader of the article lists of GDELT's DOC API, which repairs them where the JSON is broken."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
import polars as pl

from tocsin._core.clock import to_epoch
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables import dates, values
from tocsin.formats.tables.table import Table
from tocsin.geo import countries
from tocsin.signals.batch import Batch
from tocsin.signals.record import ATTENTION
from tocsin.signals.sources import replies
from tocsin.signals.sources.codebooks import Codebook
from tocsin.signals.sources.gdelt.events import NAME

FEED = "gdelt-doc"
CONFIDENCE = 0.4

REPLY = replies.ReplyFormat(
    provider="GDELT",
    list_key="articles",
    hint=r'"seendate"\s*:|\A\{\s*"articles"\s*:',
    is_item=lambda item: isinstance(item, dict) and {"seendate", "sourcecountry"} <= item.keys(),
    is_envelope=lambda reply: reply == {"articles": []},
)

_ARTICLE_START = re.compile(r'(?=\{\s*"url"\s*:)')
_TITLE_START = re.compile(r'"title"\s*:\s*"')
_TITLE_END = re.compile(r'"\s*,\s*"seendate"\s*:')
_ESCAPE_OR_STRAY = re.compile(r'(\\["\\/]|\\u[0-9a-fA-F]{4})|["\\]')


class Article(msgspec.Struct):
    url: replies.Text
    seendate: str
    title: str | None = None
    domain: str | None = None
    sourcecountry: str | None = None


def read(document: Document, date_order: dates.DateOrder | None = None) -> Batch | None:
    """Read saved replies, or their articles saved as a table. Return None for any other file."""
    try:
        articles = REPLY.read_file(document)
    except InputError as error:
        articles = read_broken_json(document.text, error)
    if articles is None:
        batch = _codebook().load(
            document, lambda table: normalise(_table_articles(table, date_order)), _is_extract
        )
    else:
        batch = normalise(articles)
    return batch and batch.covering_its_records(NAME, FEED)


def normalise(articles: list[Any], themes: Sequence[str] = ()) -> Batch:
    """Make an attention record of each article, in its publisher's country and with these themes."""
    return replies.convert_items(articles, partial(_candidate, [theme.lower() for theme in themes])).batch(
        NAME
    )


def times(articles: list[Any]) -> list[int]:
    """Return the time of each article that has one, in the reply's order, even if it is skipped."""
    found = []
    for item in articles:
        with suppress(InputError):
            found.append(to_epoch(replies.validate(item, Article).seendate))
    return found


def read_broken_json(text: str, error: InputError) -> list[Any]:
    """Read a list that is not valid JSON article by article, or raise its error again.

    GDELT leaves quotes and backslashes in titles unescaped. An article that cannot be repaired stays text,
    and later fails.
    """
    _, *pieces = _ARTICLE_START.split(text)
    is_whole = "".join(text[-100:].split()).endswith("}]}")
    if isinstance(error, replies.TooDeepError) or not (pieces and is_whole):
        raise error
    return [_repair_article(piece) for piece in pieces]


def _codebook() -> Codebook:
    return Codebook.from_file(Path(__file__).with_name("articles.toml"))


def _is_extract(table: Table) -> bool:
    """Recognise an article list whose `seendate` was renamed by the columns that are sent beside it."""
    return set(table.header) >= {"url", "domain", "language", "sourcecountry"}


def _table_articles(table: Table, date_order: dates.DateOrder | None) -> list[dict[str, Any]]:
    """Return a table's rows as the API would send them."""
    rows = _codebook().read(table).select(values.text(pl.col(*_codebook().columns)))
    seen = pl.from_epoch(dates.to_epochs(rows["seendate"], date_order)).dt.to_string("%Y%m%dT%H%M%SZ")
    return rows.with_columns(seendate=seen.fill_null(rows["seendate"])).to_dicts()


def _repair_article(piece: str) -> Any:
    spellings = [piece]
    if (start := _TITLE_START.search(piece)) and (end := _TITLE_END.search(piece, start.end())):
        title = piece[start.end() : end.start()]
        escaped = _ESCAPE_OR_STRAY.sub(lambda found: found[1] or json.dumps(found[0])[1:-1], title)
        spellings.append(piece[: start.end()] + escaped + piece[end.start() :])
    for spelling in spellings:
        with suppress(InputError):
            article = next(replies.json_values(spelling))
            # A title with `"}` in it ends the object early.
            if "seendate" in article:
                return article
    return piece


def _candidate(themes: list[str], item: Any) -> replies.Candidate | None:
    if isinstance(item, str):
        raise InputError("the article is not valid JSON")
    article = replies.validate(item, Article)
    url, seen = article.url.strip(), to_epoch(article.seendate)
    outlet = _host(url)
    # GDELT does not know where every outlet is, and there is nothing to correct in that.
    if not (name := (article.sourcecountry or "").strip()):
        return None
    if not (country := countries.iso3(name)):
        raise InputError("unknown country")
    lat, lon = countries.positions()[country]
    return replies.Candidate(
        source_event_id=url,
        kind=ATTENTION,
        themes=themes,
        ts_epoch_s=seen,
        lat=lat,
        lon=lon,
        location_precision="country",
        location_confidence=CONFIDENCE,
        country_iso=country,
        headline=" ".join((article.title or "").split()) or None,
        outlet_domains=[(article.domain or "").strip().lower() or outlet],
        urls=[url],
    )


def _host(url: str) -> str:
    with suppress(ValueError):
        if replies.links(url) and (host := urlsplit(url).hostname):
            return host.removeprefix("www.")
    raise InputError("the link is not http(s)")
