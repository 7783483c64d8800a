"""Nothing overwrites a record that it is not a newer version of, and one hazard counts once."""

import itertools

import duckdb
import polars as pl
import pytest

from tests.support.records import LYON, MONDAY, batch, event
from tocsin._core.clock import DAY
from tocsin.app import data_sets, signals, snapshots
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals.batch import Batch
from tocsin.signals.record import BUCKET, LIST_FIELDS, LISTED_FIELDS
from tocsin.signals.selection import Selection
from tocsin.signals.snapshots.importer import read_single_file
from tocsin.signals.store import coverage
from tocsin.signals.store.database import MIGRATIONS
from tocsin.signals.store.ingest import Counts


def headlines(workspace):
    return pl.concat(signals.events(workspace, Selection()))["headline"].to_list()


def version(number, key="a"):
    return batch(event(source_event_id=key, headline=f"v{number}", version=number), source="acled")


@pytest.mark.parametrize("is_one_batch", [True, False])
def test_the_newest_version_stands_in_any_order(open_workspace, is_one_batch):
    """Versions 1 and 3 of a record arrive, and a withdrawal that lies between them or after both."""

    def step(number, key):
        return version(number, key) if number % 2 else Batch().withdrawing("acled", {key: number})

    between, after = (list(itertools.permutations([1, 3, withdrawal])) for withdrawal in (2, 4))
    turns = [Batch.join(step(order[turn], str(order)) for order in between + after) for turn in range(3)]
    workspace = open_workspace()
    for each in [Batch.join(turns)] if is_one_batch else turns:
        workspace.ingest(each)
    stored = pl.concat(signals.events(workspace, Selection())).select("source_event_id", "headline")
    assert sorted(stored.rows()) == sorted((str(order), "v3") for order in between)


def test_a_record_that_only_gains_a_version_does_not_look_new(open_workspace):
    workspace, row = open_workspace(), event(headline="first")
    workspace.ingest(batch(row, source="acled"))
    assert workspace.ingest(batch(row | {"version": 5, "details": "{}"}, source="acled")) == Counts(
        duplicates=1
    )
    for older in (4, None):
        changed = row | {"headline": "older", "version": older}
        assert workspace.ingest(batch(changed, source="acled")) == Counts(duplicates=1)
    assert headlines(workspace) == ["first"]


def test_after_the_upgrade_an_old_file_does_not_undo_a_polled_quake(tmp_path):
    with duckdb.connect(tmp_path / "signals.duckdb") as db:
        for step in sorted(MIGRATIONS.glob("00[12]_*.sql")):
            db.execute(step.read_text())
        quake = batch(row := event(headline="polled"), source="usgs").records.row(0, named=True)
        fields = {name: str(quake[name]) if name in LIST_FIELDS else quake[name] for name in LISTED_FIELDS}
        db.execute(
            f"INSERT INTO events ({', '.join(fields)}, ingested_at_epoch_s) SELECT {'?, ' * len(fields)} ?",
            [*fields.values(), MONDAY + DAY],
        )
        db.execute("INSERT INTO coverage VALUES ('usgs', 'usgs', 0, $1, 'fetched', true, $1)", [MONDAY + DAY])
        db.execute("CREATE TABLE schema_version AS FROM (VALUES (1, 0), (2, 0::BIGINT))")
    with Workspace(tmp_path) as workspace:
        for time, counts in ((MONDAY, Counts(duplicates=1)), (MONDAY + DAY, Counts(updated=1))):
            assert (
                workspace.ingest(batch(row | {"headline": "file", "version": time * 1000}, source="usgs"))
                == counts
            )


def test_an_older_export_undoes_no_correction_and_no_withdrawal(open_workspace, tmp_path):
    workspace, rows = open_workspace(), [event(headline="typo"), event(headline="retracted")]
    workspace.clock = itertools.count(MONDAY).__next__
    workspace.ingest(batch(*rows, source="user"))
    snapshots.export(workspace, snapshots.Destination(str(tmp_path / "export")))
    corrected = batch(rows[0] | {"headline": "right"}, source="user")
    workspace.ingest(corrected.withdrawing("user", [rows[1]["source_event_id"]]))
    (part,) = tmp_path.glob("export/*/events/*/*.parquet")
    assert workspace.ingest(read_single_file(part.read_bytes())) == Counts(duplicates=2)
    assert headlines(workspace) == ["right"]


def test_a_quake_from_two_feeds_counts_once_even_across_buckets(open_workspace):
    def counts(**filters):
        return pl.concat(signals.buckets(workspace, Selection.parse(**filters)))["event_count"].to_list()

    quake = {"kind": "disruption", "location_precision": "exact", "themes": ["hazard", "earthquake"]}
    workspace = open_workspace()
    workspace.ingest(batch(event(MONDAY + BUCKET - 5, **quake), source="gdacs"))
    workspace.ingest(batch(event(MONDAY + BUCKET + 5, source_event_id="us1", **quake), source="usgs"))
    assert (counts(), counts(source="gdacs"), len(headlines(workspace))) == ([1], [1], 2)
    workspace.ingest(Batch().withdrawing("usgs", ["us1"]))
    assert counts() == [1]


def test_a_data_set_is_replaced_and_removed_with_its_scores_and_coverage(open_workspace):
    def table(name, days, **place):
        rows = (event(MONDAY + n * DAY, source_event_id=f"{name}:{n}", themes=[name], **place) for n in days)
        return batch(*rows, source="user").covering_its_records("user", "user-files")

    def state(workspace):
        with workspace.database.reading() as db:
            return coverage.covered(db, Selection()).rows(), pl.concat(
                signals.buckets(workspace, Selection())
            ).rows()

    workspace, expected = open_workspace(), open_workspace()
    for each in (workspace, expected):
        each.ingest(table("north", range(9, 12), **LYON))
    alone = state(expected)
    workspace.ingest(table("north_2", range(10)), details={"north_2": "from a file"})
    counts = workspace.ingest(table("north_2", range(8, 11)), replacing=["north_2"])
    assert counts == Counts(inserted=1, duplicates=2, pruned=8)
    expected.ingest(table("north_2", range(8, 11)))
    assert state(workspace) == state(expected)
    assert data_sets.listing(workspace).select("name", "records").rows() == [("north", 3), ("north_2", 3)]
    assert (data_sets.remove(workspace, "north_2").removed, state(workspace)) == (3, alone)
    with pytest.raises(InputError):
        data_sets.remove(workspace, "north_2")
