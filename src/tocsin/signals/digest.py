"""The daily digest: its facts, its two texts and its table.

One text says what the media covered and the other what events were recorded. They are never merged, because
coverage is not evidence.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from tocsin._core.clock import DAY, Span, to_datetime, to_epoch
from tocsin._core.llm import Model
from tocsin.errors import ModelError
from tocsin.geo import countries
from tocsin.signals.record import ATTENTION, CHATTER_SOURCES, EVENT_KINDS
from tocsin.signals.selection import Selection
from tocsin.signals.store.database import Transaction
from tocsin.signals.store.events import COUNTS, where_counted

# Only these sources are quoted to a model. A new source or a plugin stays private until it is added here.
SENDABLE = ("gdelt", "noaa", "ioda", "usgs", "gdacs")
TOP_COUNTRIES = 12
MAX_ROWS = 40
MAX_TEXT = 200  # characters

_LINK = re.compile(r"(?i)(?:\b[a-z]+://|\bwww\.|\b[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}/)\S*")

_NEWS = """SELECT coalesce(sum(article_count), 0)::BIGINT,
                  (SELECT count(DISTINCT outlet)
                   FROM (SELECT unnest(from_json(outlet_domains, '["VARCHAR"]')) AS outlet FROM chosen))
           FROM chosen"""

# Each country's most repeated title comes first, then each one's second, or one country would fill the list.
_HEADLINES = f"""
    FROM (SELECT arg_min(country_iso, id) AS country, arg_min(outlet_domains, id) AS outlets, headline,
                 count(*) AS copies
          FROM chosen WHERE headline IS NOT NULL GROUP BY headline)
    SELECT country, coalesce(from_json(outlets, '["VARCHAR"]')[1], ''), headline
    ORDER BY row_number() OVER (PARTITION BY country ORDER BY copies DESC, hash(headline)),
             sum(copies) OVER (PARTITION BY country) DESC, country
    LIMIT {MAX_ROWS}"""

# Sources alternate in the same way, or GDELT's thousands of records would crowd out an earthquake.
_ENTRIES = f"""
    FROM (SELECT country_iso, kind, source, headline, round(severity::DOUBLE, 2) AS severity,
                 count(*) AS times
          FROM chosen WHERE headline IS NOT NULL GROUP BY ALL)
    ORDER BY row_number() OVER (PARTITION BY source
                                ORDER BY times DESC, severity DESC NULLS LAST, headline, country_iso, kind),
             times DESC, source
    LIMIT {MAX_ROWS}"""

TEMPLATE = "template"
_TEMPLATE_COUNTRIES = 6
_TEMPLATE_LABELS = 4  # for each source

_KINDS = {"other": "of another kind"}
_GDELT_CAVEAT = (
    "GDELT's records are machine-coded from news text. They are often misplaced, "
    "and one incident can give many."
)


class Headline(Struct):
    country: str | None
    domain: str
    title: str


class Entry(Struct):
    """A group of event records that have the same label."""

    country: str | None
    kind: str
    source: str
    label: str
    severity: float | None
    occurrences: int


class Totals(Struct):
    records: int
    records_by_source: dict[str, int]
    counted_only: list[str]  # sources that count in the two fields above and nowhere else
    first_time: str | None
    last_time: str | None
    top_countries: dict[str, int]


class Attention(Totals):
    articles: int
    outlets: int
    headlines: list[Headline]


class Events(Totals):
    records_by_kind: dict[str, int]
    entries: list[Entry]


class Facts(Struct):
    """Everything that a digest is written from. It holds no link, key or position."""

    day_utc: date
    media_attention: Attention
    event_data: Events


def count_records(db: Transaction, day: date) -> tuple[int, int, int]:
    """Return a day's numbers of attention and event records, and when the last of them was stored."""
    start = to_epoch(day.isoformat())
    query = f"SELECT {COUNTS}, coalesce(max(ingested_at_epoch_s), 0) FROM chosen"
    ((events, attention, last_stored),) = _rows(db, query, Selection(Span(start, start + DAY)))
    return attention, events, last_stored


def gather_facts(db: Transaction, day: date, titles: Mapping[str, str], *, is_sent: bool) -> Facts:
    """Collect the facts of a day. `titles` maps each source's name to its title.

    If `is_sent`, the facts will leave this machine, so only the `SENDABLE` sources are described in detail.
    Headlines and labels always come from those sources alone.
    """
    start = to_epoch(day.isoformat())
    attention, events = (Selection(Span(start, start + DAY), kinds) for kinds in ((ATTENTION,), EVENT_KINDS))
    # Chatter counts posts about a place, which do not add up with articles from it.
    scope: dict[str, Any] = {"sources": SENDABLE} if is_sent else {"hidden_sources": CHATTER_SOURCES}
    news, detailed = replace(attention, **scope), replace(events, **scope)
    names = countries.names()
    ((articles, outlets),) = _rows(db, _NEWS, news)
    headlines = [
        Headline(names.get(code), _without_links(domain.removeprefix("www.")), _without_links(title))
        for code, domain, title in _rows(db, _HEADLINES, replace(attention, sources=SENDABLE))
    ]
    entries = [
        Entry(names.get(code), kind, titles[source], _without_links(label), *figures)
        for code, kind, source, label, *figures in _rows(db, _ENTRIES, replace(events, sources=SENDABLE))
    ]
    of_news = asdict(_totals(db, attention, news, titles))
    of_events = asdict(_totals(db, events, detailed, titles))
    return Facts(
        day,
        Attention(**of_news, articles=articles, outlets=outlets, headlines=headlines),
        Events(**of_events, records_by_kind=_counts(db, "kind", detailed), entries=entries),
    )


def quantity(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 record" or "2,000 records"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Texts(Struct, forbid_unknown_fields=True):
    media_attention: str
    event_data: str


def write_from_template(facts: Facts) -> Texts:
    """Write the two texts without a model. No news headline is quoted, since it may name people."""
    return Texts(_attention_text(facts.media_attention), _events_text(facts.event_data))


def write_with_model(model: Model, facts: Facts) -> Texts:
    """Have a model write the two texts. Raises ModelError if it fails or leaves one blank."""
    instructions = Path(__file__).with_name("digest_prompt.md").read_text("utf-8")
    # As JSON, so that no title can end its own string and pose as something else.
    reply = model.ask(instructions, msgspec.json.encode(facts).decode(), Texts)
    attention, events = reply.media_attention.strip(), reply.event_data.strip()
    if (facts.media_attention.records and not attention) or (facts.event_data.records and not events):
        raise ModelError("the model left a text blank; try again, or choose another under [model]")
    # Whatever a model says of a part without records is invented.
    return Texts(
        attention if facts.media_attention.records else _attention_text(facts.media_attention),
        events if facts.event_data.records else _events_text(facts.event_data),
    )


class Digest(Struct, frozen=True):
    """A row of the `daily_digest` table."""

    day_utc: date
    model: str
    generated_at_epoch_s: int
    media_attention: str
    event_data: str
    attention_records: int
    event_records: int


def load(db: Transaction, day: date) -> Digest | None:
    rows = db.rows("FROM daily_digest WHERE day_utc = ?", [day])
    return Digest(*rows[0]) if rows else None


def save(db: Transaction, digest: Digest) -> None:
    """Store a digest, in place of any earlier one of its day."""
    db.run("DELETE FROM daily_digest WHERE day_utc = ?", [digest.day_utc])
    db.run("INSERT INTO daily_digest VALUES (?, ?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(digest))


def saved_days(db: Transaction) -> list[date]:
    return db.frame("SELECT day_utc FROM daily_digest")["day_utc"].to_list()


def _totals(db: Transaction, whole: Selection, detailed: Selection, titles: Mapping[str, str]) -> Totals:
    by_source, in_detail = _counts(db, "source", whole), _counts(db, "source", detailed)
    names, by_code = countries.names(), _counts(db, "country_iso", detailed)
    by_country = [(names[code], n) for code, n in by_code.items() if code in names]
    (times,) = _rows(db, "SELECT min(ts_epoch_s) AS first, max(ts_epoch_s) AS last FROM chosen", detailed)
    first, last = (None if time is None else f"{to_datetime(time):%H:%M}" for time in times)
    by_title = {titles.get(source, source): n for source, n in by_source.items()}
    counted_only = [titles.get(source, source) for source in by_source if source not in in_detail]
    top_countries = dict(by_country[:TOP_COUNTRIES])
    return Totals(sum(by_source.values()), by_title, counted_only, first, last, top_countries)


def _counts(db: Transaction, column: str, selection: Selection) -> dict[str, int]:
    """Count the selected records by the values of a column, the commonest first."""
    return dict(_rows(db, f"SELECT {column}, count(*) FROM chosen GROUP BY 1 ORDER BY 2 DESC, 1", selection))


def _rows(db: Transaction, query: str, selection: Selection) -> Iterable[Any]:
    where, parameters = where_counted(selection)
    return db.rows(f"WITH chosen AS (FROM events WHERE {where}) {query}", parameters)


def _without_links(text: str) -> str:
    """Remove any link that a title quotes, and cut it to `MAX_TEXT`."""
    return " ".join(_LINK.sub(" ", text[: 2 * MAX_TEXT]).split())[:MAX_TEXT]


def _attention_text(facts: Attention) -> str:
    if not facts.records:
        return "No news coverage or chatter is stored for this day. That does not mean that there was none."
    sentences = []
    if news := {name: n for name, n in facts.records_by_source.items() if name not in facts.counted_only}:
        outlets = f" from {quantity(facts.outlets, 'outlet')}" if facts.outlets else ""
        sentences.append(
            f"The day's coverage is {quantity(facts.articles, 'article')}{outlets}{_hours(facts)}. "
            f"{_sources(news)}"
        )
        sentences.append(_countries(facts))
        if "GDELT" in news:
            sentences.append("GDELT files an article under its publisher's country, whatever it is about.")
    chatter = [
        f"{name} has {quantity(facts.records_by_source[name], 'record')}" for name in facts.counted_only
    ]
    return _paragraphs(
        sentences,
        [f"{_listed(chatter)} of chatter, each a count of posts on one place and topic." if chatter else ""],
        ["These figures measure attention. They are not evidence that anything happened."],
    )


def _events_text(facts: Events) -> str:
    if not facts.records:
        return "No event records are stored for this day. That does not mean that nothing happened."
    kinds = [f"{n:,} {_KINDS.get(kind, kind)}" for kind, n in facts.records_by_kind.items()]
    opening = f"The day has {quantity(facts.records, 'event record')}{_hours(facts)}: {_listed(kinds)}."
    return _paragraphs(
        [opening, _sources(facts.records_by_source), _countries(facts)],
        *([_labels(source, facts.entries)] for source in facts.records_by_source),
        [_GDELT_CAVEAT if "GDELT" in facts.records_by_source else ""],
    )


def _hours(facts: Totals) -> str:
    if facts.first_time == facts.last_time:  # as when a source gives only dates
        return ""
    return f", timed from {facts.first_time} to {facts.last_time} UTC"


def _countries(facts: Totals) -> str:
    top = list(facts.top_countries.items())
    if len(top) > _TEMPLATE_COUNTRIES:
        return f"The countries with the most records are {_with_counts(top[:_TEMPLATE_COUNTRIES])}."
    return f"Records by country: {_with_counts(top)}." if top else ""


def _labels(source: str, entries: Iterable[Entry]) -> str:
    counts = Counter[str]()
    for entry in entries:
        if entry.source == source:
            counts[_tidy(entry.label)] += entry.occurrences
    commonest = counts.most_common(_TEMPLATE_LABELS)
    labels = "; ".join(f"“{label}”{f' ({n:,} records)' if n > 1 else ''}" for label, n in commonest)
    others = ", among others" if len(counts) > _TEMPLATE_LABELS else ""
    return f"From {source}{others}: {labels}." if labels else ""


def _sources(counts: Mapping[str, int]) -> str:
    if len(counts) == 1:
        return f"The source is {next(iter(counts))}."
    return f"The sources are {_with_counts(counts.items())}."


def _tidy(label: str) -> str:
    """Shorten GDELT's places, such as "Dublin, Dublin, Ireland" and "Kenya (general)"."""
    action, dash, place = label.partition(" — ")
    parts = dict.fromkeys(part for part in place.split(", ") if not part.endswith("(general)"))
    return f"{action}{dash}{', '.join(parts) or place}"


def _with_counts(counts: Iterable[tuple[str, int]]) -> str:
    return _listed([f"{name} ({n:,})" for name, n in counts])


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, (" ".join(filter(None, sentences)) for sentences in paragraphs)))
