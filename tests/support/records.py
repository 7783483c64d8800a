"""Made-up records, ready for the store."""

import itertools

import polars as pl

from tocsin._core.clock import to_epoch
from tocsin.signals import record
from tocsin.signals.batch import Batch

MONDAY = to_epoch("2025-02-03")
PARIS = {"lat": 48.8566, "lon": 2.3522, "country_iso": "FRA"}
LYON = {"lat": 45.76, "lon": 4.84, "country_iso": "FRA"}
NAIROBI = {"lat": -1.2833, "lon": 36.8167, "country_iso": "KEN"}
PARIS_CELL = "831fb4fffffffff"

_keys = itertools.count()
_SCHEMA = {name: dtype for name, dtype in record.SCHEMA.items() if name not in ("id", "source", "h3_cell")}


def event(time=MONDAY, **fields):
    """A protest in Paris, unless the fields say otherwise."""
    return {
        "source_event_id": f"key-{next(_keys)}",
        "ts_epoch_s": time,
        "kind": "protest",
        "location_precision": "city",
        "location_confidence": 0.85,
        "article_count": 1,
        "distinct_source_count": 1,
        "themes": [],
        "outlet_domains": [],
        "urls": [],
        **PARIS,
    } | fields


def article(time=MONDAY, **fields):
    return event(time, **{"kind": "news_attention", "outlet_domains": ["a.example"]} | fields)


def batch(*rows, source="gdelt"):
    return Batch.of(source, pl.DataFrame(list(rows), _SCHEMA), excerpt=pl.col("source_event_id"))
