import pytest

from tests.support import gdelt
from tests.support.feeds import stored
from tests.support.scoring import scoring, skip_scoring  # noqa: F401
from tests.support.tables import ingest
from tocsin.app import data_sets, health, signals
from tocsin.app.ingest import choose_readers, ingest_files
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.signals.loading import find_files
from tocsin.signals.sources.user import files, keys
from tocsin.signals.store.ingest import Counts

NORTH = "id,date,lat,lon,title\n1,2024-03-05,60,10,Flood\n2,2024-03-06,61,11,Fire"
SOUTH = "id,date,lat,lon,title\n1,2024-03-05,-30,20,Strike\n2,2024-03-06,-31,21,March"
PLAIN = "date,lat,lon,title\n2024-03-05 14:00,59.9,10.7,Flod\n"
PLAIN += "2024-03-06 09:00,60.4,5.3,Fire\n2024-03-07,63.4,10.4,Gale"


def sizes(workspace):
    return dict(data_sets.listing(workspace).select("name", "records").rows())


@pytest.mark.parametrize("are_uploads", [False, True])
def test_namesakes_with_the_same_ids_are_both_kept_and_each_follows_its_file(open_workspace, are_uploads):
    workspace = open_workspace()

    def load(text, file, **options):
        return ingest(workspace, text, file, are_uploads=are_uploads, **options)

    load(NORTH, "north/export.csv")
    refusal = load(SOUTH, "south/export.csv", name="export")
    assert (refusal.counts, "other events under the same ids" in refusal.errors[0]) == (Counts(), True)
    assert signals.log(workspace)["source"].to_list() == ["file"]
    assert "is named 'export_2'" in load(SOUTH, "south/export.csv").notes[0]
    assert load(SOUTH.replace("March", "Rally"), "moved/export.csv").counts == Counts(updated=1, duplicates=1)
    assert load(NORTH, "renamed.csv").counts == Counts(duplicates=2)
    assert sizes(workspace) == {"export": 2, "export_2": 2}
    assert load(SOUTH, "south/export.csv", name="export", update=True).counts == Counts(updated=2)


def outcome(before, after, *, is_same_path=False, **described):
    """How many of the second table's rows are versions of stored ones; None if its ids clash."""
    old = files.read(files.Description(), Document("t", before.encode())).records
    new = files.read(files.Description(**described), Document("t", after.encode())).rows
    match = keys.match(new, "t", old, is_same_path=is_same_path, is_same_name=is_same_path, trust_ids=False)
    assert match.rows["id"].n_unique() == new.height
    assert match.clash or match.rows["id"].is_in(old["id"].implode()).sum() == match.known
    return None if match.clash else match.known


@pytest.mark.parametrize(
    ("old", "new"),
    [("Flod", "Flood"), ("59.9,10.7", "35.7,139.7"), ("14:00", "15:30"), ("2024-03-07", "2024-03-07 10:00"),
     ("2024-03-05", "2025-03-05"), ("lat,lon", "lon,lat"), ("date,", "date (UTC),"), ("title", "note")],
)  # fmt: skip
def test_a_row_without_an_id_is_replaced_by_its_correction(old, new):
    assert outcome(PLAIN, PLAIN.replace(old, new), is_same_path=True) == 3


def test_other_events_are_not_taken_for_corrections():
    def days(*numbers, title="Picket"):
        return "date,lat,lon,title\n" + "\n".join(f"2024-03-0{day},1,2,{title}" for day in numbers)

    assert outcome(days(1, 2, 3), days(2, 3, 4), is_same_path=True) == 2
    assert outcome(days(1), days(2), is_same_path=True) == 0
    assert outcome(days(1), days(1, title="Fire")) == 0
    assert outcome(days(1), days(1, title="Pickets"), is_same_path=True) == 1
    assert outcome(*(f"date,lat,lon,kind\n2024-03-05,1,2,{kind}" for kind in ("flood", "fire"))) == 0
    assert outcome(NORTH, SOUTH, is_same_path=True) is None
    assert outcome(NORTH, NORTH.replace("lat,lon", "lon,lat")) == 2
    assert outcome(NORTH, NORTH.replace("\n2,", "\n3,").replace("\n1,", "\n1,2024-01-01,1,2,New\n2,")) == 2
    assert outcome(NORTH, NORTH + SOUTH.removeprefix("id,date,lat,lon,title"), is_same_path=True) == 2


def test_rows_that_were_stored_at_noon_or_in_utc_gain_their_time():
    table = "Date of incident,Time of incident,lat,lon\n2024-03-05,2.30pm,1,36\n2024-03-05,16:00,1,36"
    assert outcome("date,lat,lon\n2024-03-05,1,36\n2024-03-05,1,36", table) == 2
    assert outcome("date,lat,lon\n2024-03-05,1,36\n2024-03-05 16:00Z,1,36", table, is_same_path=True) == 2
    assert outcome("date,lat,lon\n2024-03-05 14:30Z,1,36\n2024-03-05 16:00Z,1,36", table) == 2


def test_the_key_of_a_row_without_an_id_is_the_one_that_the_first_release_gave():
    batch = files.read(files.Description(), Document("t.csv", PLAIN.encode()))
    assert batch.records["source_event_id"][0] == "t:3193861892071702487-1"


def test_the_hash_of_a_replaced_version_is_the_one_that_the_first_release_stored():
    old, new = (
        files.read(files.Description(), Document("t.csv", text.encode())).records
        for text in (NORTH, NORTH.replace("Flood", "Fog"))
    )
    assert keys.without_older(new, old, is_forced=False)["details"].to_list() == [
        '["-1924384450670297052"]',
        None,
    ]


@pytest.mark.usefixtures("scoring")
def test_a_data_set_is_corrected_replaced_and_removed(open_workspace):
    workspace = open_workspace()
    ingest(workspace, NORTH, name="other")
    ingest(workspace, PLAIN)
    corrected = PLAIN.replace("Flod", "Flood")
    assert ingest(workspace, corrected).counts == Counts(updated=1, duplicates=2)
    shorter = corrected.rpartition("\n")[0]
    assert "were kept: 1" in ingest(workspace, shorter).notes[-1]

    (broken := workspace.directory / "broken.csv").write_text("date,lat,lon\n")
    both, readers = (
        find_files([workspace.directory / "table.csv", broken]),
        choose_readers(workspace.directory, "table"),
    )
    assert "nothing was replaced" in ingest_files(workspace, both, readers, replace=True).errors[1]
    assert ingest(workspace, shorter, replace=True).counts == Counts(duplicates=2, pruned=1)
    assert stored(workspace, theme="table")["headline"].to_list() == ["Flood", "Fire"]

    assert data_sets.remove(workspace, "Table") == data_sets.Removal("table", 2)
    assert sizes(workspace) == {"other": 2}
    with pytest.raises(InputError, match="no data set named 'table'; choose from other"):
        data_sets.remove(workspace, "table")


@pytest.mark.usefixtures("scoring")
def test_gdelt_articles_are_counted_apart_from_its_events(open_workspace, tmp_path):
    workspace = open_workspace()
    ingest(workspace, gdelt.write_zip(tmp_path, "20250303120000", [gdelt.row()]).read_bytes(), "events.zip")
    counts = {feed.name: feed.records for feed in health.feeds(workspace)}
    assert (counts["gdelt-events"], counts["gdelt-doc"]) == (1, 0)


def test_an_older_copy_does_not_undo_a_correction(open_workspace):
    workspace = open_workspace()
    older, newer = (
        f"id,date,lat,lon,title,updated\n1,2024-03-05,1,2,{end}"
        for end in ("Flod,2024-03-06", "Flood,2024-03-07")
    )
    ingest(workspace, newer)
    report = ingest(workspace, older)
    assert (report.counts, "changed nothing: 1" in report.notes[0]) == (Counts(duplicates=1), True)
    assert ingest(workspace, older, replace=True).counts == Counts(updated=1)


@pytest.mark.parametrize(("table", "title"), [(NORTH, "Flood"), (PLAIN, "Flod")])
def test_a_version_that_was_replaced_comes_back_only_when_asked_for(open_workspace, table, title):
    workspace = open_workspace()
    first, second, third = (table.replace(title, each) for each in ("Fog", "Frost", "Flooding"))
    for version in (first, second, third, third):
        ingest(workspace, version)
    for version, file in ((first, "table.csv"), (second, "old/table.csv"), (first, "copy of table.csv")):
        report = ingest(workspace, version, file)
        assert report.counts == Counts(duplicates=table.count("\n"))
        assert "changed nothing: 1" in report.notes[-1]
    assert stored(workspace)["headline"][0] == "Flooding"
    assert ingest(workspace, first, update=True).counts.updated == 1
    assert not any("changed nothing" in note for note in ingest(workspace, first).notes)


def test_a_later_edit_may_go_back_to_an_earlier_version(open_workspace):
    workspace = open_workspace()
    for day, title in enumerate(("Open", "Closed", "Open"), 6):
        ingest(workspace, f"id,date,lat,lon,title,updated\n1,2024-03-05,1,2,{title},2024-03-0{day}")
        assert stored(workspace)["headline"].to_list() == [title]


def test_a_renamed_copy_without_titles_is_stored_once(open_workspace):
    workspace = open_workspace()
    untitled = PLAIN.replace("title", "note")
    ingest(workspace, untitled)
    assert ingest(workspace, untitled, "copy.csv").counts == Counts(duplicates=3)
    ingest(workspace, "date,lat,lon\n2024-03-07,63.4,10.4", "arrests.csv")
    assert sizes(workspace) == {"arrests": 1, "table": 3}


def test_a_wrong_time_zone_is_undone_by_loading_the_file_without_it(open_workspace):
    workspace = open_workspace()
    ingest(workspace, PLAIN)
    for timezone in ("UTC", None):
        assert ingest(workspace, PLAIN, timezone=timezone).counts == Counts(updated=2, duplicates=1)
