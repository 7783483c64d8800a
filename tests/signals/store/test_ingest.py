import itertools
import random
import shutil

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support.records import LYON, MONDAY, NAIROBI, PARIS, batch, event
from tocsin._core.clock import DAY, HOUR
from tocsin.app import signals
from tocsin.errors import StoreError
from tocsin.signals import scoring
from tocsin.signals.batch import Batch, Covered, Outcome
from tocsin.signals.selection import Selection
from tocsin.signals.store import buckets, coverage, database, events, ingest, totals
from tocsin.signals.store.database import Database
from tocsin.signals.store.ingest import Counts

NOW = MONDAY + 100 * DAY
TABLES = ("events", "region_buckets", "baselines", "daily_totals", "observed")


class Store:
    def __init__(self, path):
        self.database = Database(path)

    def ingest(self, batch, retention_days=0, now=NOW):
        with self.database.writing() as db:
            return ingest.ingest(db, batch, revising=["user"], retention_days=retention_days, now=now)

    def confirm_retention(self, days):
        with self.database.writing() as db:
            if expired := ingest.find_expired(db, days, NOW):
                ingest.prune(db, expired.cutoff, NOW)

    def table(self, name):
        with self.database.reading() as db:
            return db.frame(f"FROM {name} ORDER BY ALL")

    def empty(self):
        with self.database.writing() as db:
            for table in (*TABLES, "coverage", "withdrawals", "ingest_log", "day_stamps"):
                db.run(f"DELETE FROM {table}")


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store") / "signals.duckdb")
    yield store
    store.database.close()


@pytest.fixture
def store(shared_store):
    shared_store.empty()
    return shared_store


def test_an_id_is_stored_once_and_the_first_wins(store):
    first, changed = event(source_event_id="a", severity=0.5), event(source_event_id="a", severity=1.0)
    assert store.ingest(batch(first, changed)) == Counts(inserted=1, duplicates=1)
    assert store.ingest(batch(changed | {"ts_epoch_s": MONDAY + 50 * DAY})) == Counts(duplicates=1)
    assert store.table("events")["severity"].to_list() == [0.5]


def test_a_revision_replaces_the_record_and_moves_its_bucket(store):
    original = event(source_event_id="a", themes=["x"])
    store.ingest(batch(original, source="user"))
    assert store.ingest(batch(original, source="user")) == Counts(duplicates=1)
    moved = batch(original | NAIROBI | {"ts_epoch_s": MONDAY + DAY}, source="user")
    assert store.ingest(moved) == Counts(updated=1)
    cell = moved.records["h3_cell"].item()
    assert store.table("region_buckets").select("h3_cell", "bucket_start").rows() == [(cell, MONDAY + DAY)]
    assert set(store.table("baselines")["h3_cell"]) == {cell}


def test_a_withdrawn_record_leaves_with_its_scores(store):
    store.ingest(batch(event(source_event_id="a")))
    assert store.ingest(Batch().withdrawing("gdelt", ["a", "unknown"])) == Counts(pruned=1)
    assert [store.table(name).height for name in TABLES] == [0] * len(TABLES)


def test_lists_are_stored_as_json_text_and_come_back_whole(store):
    themes = ['a "b"', "c\\d", "日本", ""]
    store.ingest(batch(event(themes=themes)))
    assert store.table("events")["urls"].item() == "[]"
    with store.database.reading() as db:
        assert events.read(db, Selection(themes=('a "b"',)))["themes"].to_list() == [themes]
        assert events.read(db, Selection(themes=("a", ","))).is_empty()


def test_the_same_failure_is_logged_once(store):
    bad = event(lat=999.0)
    assert store.ingest(batch(bad, bad, event())) == Counts(inserted=1, failed=2)
    store.ingest(batch(bad))
    assert store.table("ingest_log").select("source", "reason").rows() == [
        ("gdelt", "coordinates out of range")
    ]


def test_retention_counts_from_the_newest_record_that_is_not_in_the_future(store):
    times = [MONDAY - 1, MONDAY, MONDAY + 30 * DAY, NOW + HOUR, NOW + 500 * DAY]
    assert store.ingest(batch(*map(event, times)), retention_days=30) == Counts(inserted=5, pruned=1)
    assert sorted(store.table("events")["ts_epoch_s"]) == times[1:]


def test_baselines_end_with_the_newest_data_day(store):
    store.ingest(batch(*(event(MONDAY + day * DAY + 7 * HOUR) for day in (0, 1, 1, 2, 2, 2))))
    store.ingest(batch(event(NOW + 9 * DAY)))
    rows = store.table("baselines").select("tod_bucket", "baseline", "sample_days").rows()
    assert rows == [(0, 0, 3), (1, 2, 3), (2, 0, 3), (3, 0, 3)]


def test_a_fault_midway_changes_nothing(store, monkeypatch):
    store.ingest(batch(event()))
    before = [store.table(name) for name in TABLES]
    monkeypatch.setattr(scoring, "compare", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.ingest(batch(event(), event(MONDAY + DAY)))
    for name, table in zip(TABLES, before, strict=True):
        assert_frame_equal(store.table(name), table)


def test_coverage_keeps_a_fetch_merges_neighbours_and_forgets_pruned_time(store):
    def covering(*spans):
        return Batch(
            coverage=tuple(
                Covered("gdelt", "feed", MONDAY + a * DAY, MONDAY + b * DAY, o) for a, b, o in spans
            )
        )

    def covered():
        with store.database.reading() as db:
            return [
                ((a - MONDAY) / DAY, (b - MONDAY) / DAY) for a, b in coverage.covered(db, Selection()).rows()
            ]

    store.ingest(
        covering(
            (0, 2, Outcome.FETCHED), (2, 3, Outcome.FAILED), (5, 6, Outcome.MISSING), (8, 9, Outcome.FETCHED)
        )
    )
    store.ingest(covering((0, 2, Outcome.FAILED), (2, 3, Outcome.FETCHED)))
    assert covered() == [(0, 3), (8, 9)]
    store.ingest(batch(event(MONDAY + 9 * DAY)), retention_days=8)
    assert covered() == [(1, 3), (8, 9)]


def test_migrations_apply_once_in_order_and_a_newer_store_is_refused(tmp_path, monkeypatch):
    path, released = tmp_path / "signals.duckdb", database.MIGRATIONS
    old = Store(path)
    old.ingest(batch(event()))
    old.database.close()

    later = shutil.copytree(released, tmp_path / "migrations")
    (later / "999_more.sql").write_text("ALTER TABLE events ADD COLUMN more INTEGER DEFAULT 7")
    monkeypatch.setattr(database, "MIGRATIONS", later)
    for _ in range(2):
        Database(path).close()
    with duckdb.connect(path) as raw:
        assert raw.sql("SELECT more FROM events").fetchall() == [(7,)]

    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(StoreError, match="newer Tocsin"):
        Database(path)


def some_records(chance):
    """Dense enough that baselines are not all zero, with gaps longer than their 28 days."""
    days = [
        day
        for start in chance.sample([0, 9, 25, 70], 2)
        for day in range(start, start + chance.randint(1, 12))
    ]
    return [
        event(
            MONDAY + day * DAY + chance.choice([1, 2, 3, 20]) * HOUR,
            kind=chance.choice(["protest", "conflict", "news_attention"]),
            severity=chance.choice([None, 0.3, 0.9]),
            themes=chance.choice([[], ["strike"], ["hazard", "flood"]]),
            outlet_domains=chance.sample("abc", chance.randint(0, 2)),
            **chance.choice([PARIS, PARIS, PARIS, LYON]),
        )
        for day in days
        for _ in range(chance.randint(0, 5))
    ] or [event()]


@pytest.mark.parametrize(
    ("seed", "retention_days", "chunk"),
    [(seed, (0, 10, 0, 40, 0)[seed % 5], (12, 10**6)[seed % 2]) for seed in range(10)],
)
def test_any_order_and_batching_equals_a_full_rescore(store, monkeypatch, seed, retention_days, chunk):
    monkeypatch.setattr(totals, "RECORDS_PER_CHUNK", chunk * 10)
    chance = random.Random(seed)
    final = some_records(chance)
    # Earlier versions of some records, and some that are later withdrawn. None is the newest.
    drafts = [
        row | NAIROBI | {"ts_epoch_s": row["ts_epoch_s"] - chance.randint(0, 9) * DAY} for row in final[::7]
    ]
    mistakes = [
        event(min(row["ts_epoch_s"] for row in final) - chance.randint(0, 30) * DAY) for _ in range(2)
    ]

    store.ingest(batch(*drafts, *mistakes, source="user"), retention_days)
    rows = final + chance.sample(final, len(final) // 5)
    chance.shuffle(rows) if chance.random() < 0.5 else rows.sort(
        key=lambda row: row["ts_epoch_s"], reverse=seed % 2
    )
    cuts = sorted(chance.choices(range(len(rows)), k=3))
    batches = [batch(*rows[a:b], source="user") for a, b in itertools.pairwise([0, *cuts, len(rows)])]
    batches.insert(
        chance.randint(0, 4), Batch().withdrawing("user", (row["source_event_id"] for row in mistakes))
    )
    for each in batches:
        store.ingest(each, retention_days)
    store.confirm_retention(retention_days)
    piecemeal = [store.table(name) for name in TABLES]

    with store.database.writing() as db:
        buckets.rescore_all(db, NOW)
    rescored = [store.table(name) for name in TABLES]
    store.empty()
    store.ingest(batch(*final, source="user"), retention_days)
    store.confirm_retention(retention_days)
    for name, mine, full in zip(TABLES, piecemeal, rescored, strict=True):
        assert_frame_equal(mine, full, abs_tol=1e-7, rel_tol=0)
        assert_frame_equal(mine, store.table(name), abs_tol=1e-7, rel_tol=0)


def test_a_listing_in_many_chunks_equals_one_in_a_single_chunk(open_workspace, monkeypatch):
    workspace = open_workspace()
    workspace.ingest(batch(*some_records(random.Random(3))))

    def listings():
        selections = (Selection(), Selection.parse(theme="strike"))
        return [
            pl.concat(listing(workspace, each))
            for each in selections
            for listing in (signals.events, signals.buckets)
        ]

    whole = listings()
    monkeypatch.setattr(totals, "RECORDS_PER_CHUNK", 4)
    for chunked, expected in zip(listings(), whole, strict=True):
        assert_frame_equal(chunked, expected)
    assert_frame_equal(next(signals.events(workspace, Selection(), newest=9)), whole[0].tail(9))
