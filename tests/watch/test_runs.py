"""Runs: their schedule, their faults, the catalog's part in them, and what they forward to a city."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.repository import Repository, prose
from tests.support.standin import eventually
from tests.support.watching import Watching
from tocsin._core.clock import HOUR, MINUTE, to_epoch
from tocsin.app.scheduler import Scheduler
from tocsin.errors import FeedError
from tocsin.signals.sources.registry import registered
from tocsin.watch.listing import Failed, Fetched, Gone, Listing
from tocsin.watch.source import WatchedSource
from tocsin.watch.store import documents, sources

WRITE_UP = {"Stanford MSCS.md": "# Stanford MSCS\n\n" + "A master of computer science. " * 9}
HEADER = "id,name,university,degree,description\n"


@pytest.fixture
def catalog(monitor, tmp_path):
    def write(*rows):
        (tmp_path / "catalog.csv").write_text(HEADER + "\n".join(rows))

    write("cs,MSCS,Stanford,Master,good", "ee,MSEE,MIT,Master,")
    monitor.set_catalog(str(tmp_path / "catalog.csv"))
    return write


@pytest.fixture
def serve(monitor, clock):
    """Runs a city's feed that lists these entries, half an hour after the last time."""
    with monitor.database.writing() as db:
        feed = WatchedSource(
            name="council", type="feed", url="http://localhost/", city="town", interval_minutes=30
        )
        sources.put(db, feed, clock())
    monitor._forward = list  # these tests take the notices' place

    def run(*entries, errors=0, **listing):
        clock.now += 30 * MINUTE
        monitor._crawler = lambda *_: Listing(entries, **listing)
        return [kind.removeprefix("source_") for kind, _ in monitor.news(errors)]

    return run


def test_one_failing_source_does_not_stop_the_rest(monitor, tmp_path):
    monitor.add({"name": "lost", "url": str(tmp_path / "nowhere")})
    monitor.repository(tmp_path, WRITE_UP)
    run = monitor.run()
    assert (run.sources_scanned, run.events_created) == (1, 1)
    (row,) = monitor.runs()
    assert (row["status"], row["error_message"][:11]) == ("failed", "lost: git: ")


def test_runs_take_turns(monitor, tmp_path):
    monitor.repository(tmp_path, {f"{number}.md": prose(number) for number in range(50)})
    with Watching(tmp_path / "data") as other, ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda each: each.run(), [monitor, other, monitor]))
    assert sorted((run.events_created, run.errors) for run in runs) == [(0, []), (0, []), (50, [])]


def test_a_dry_run_reports_and_stores_only_itself(monitor, tmp_path, catalog):
    repository = monitor.repository(tmp_path, WRITE_UP)
    monitor.run()
    repository.commit({"b.md": "b"}, branch="draft")
    before = monitor.documents(), monitor.changes(), monitor.sources()
    run, (change,) = monitor.dry_run(refs={"docs": "draft"})
    assert (run.events_created, change["event_type"], change["source_path"]) == (1, "source_new", "b.md")
    assert (monitor.documents(), monitor.changes(), monitor.sources()) == before
    assert [row["trigger_type"] for row in monitor.runs()] == ["dry_run", "manual"]
    assert monitor.news() == []


def test_sources_are_due_at_22_or_at_their_interval(monitor, in_memory, tmp_path, clock):
    monitor.repository(tmp_path, WRITE_UP, "daily")
    monitor.repository(tmp_path, WRITE_UP, "often", interval_minutes=30)
    scanned = []
    for moment in ("03T12:31", "03T12:32", "03T12:33", "03T21:59", "03T22:00", "03T22:01", "06T09:00"):
        clock.now = to_epoch(f"2025-03-{moment}")
        scanned.append((run := monitor.run_due()) and run.sources_scanned)
    assert scanned == [None, 1, None, 1, 1, None, 2]
    assert {row["trigger_type"] for row in monitor.runs()} == {"cron"}


def test_a_broken_source_is_tried_hourly_until_it_works(monitor, tmp_path, clock):
    monitor.add({"name": "late", "url": str(tmp_path / "late")})
    errors = []
    for moment in ("03T22:00", "03T22:59", "03T23:00", "04T00:00", "04T01:00"):
        if moment == "04T00:00":
            Repository(tmp_path / "late").commit(WRITE_UP)
        clock.now = to_epoch(f"2025-03-{moment}")
        errors.append((run := monitor.run_due()) and len(run.errors))
    assert errors == [1, None, 1, 0, None]


def test_the_server_runs_what_is_due_unless_it_is_offline(open_workspace, tmp_path, clock):
    feeds_off = "".join(f"{feed.name} = false\n" for source in registered().values() for feed in source.feeds)
    workspace = open_workspace(f"offline = true\n[feeds]\n{feeds_off}")
    repository = Repository(tmp_path / "docs")
    repository.commit(WRITE_UP)
    workspace.monitor.add({"name": "docs", "url": str(repository.folder)})
    clock.now += 24 * HOUR
    with Scheduler(workspace).running():
        assert "watch" not in [thread.name for thread in threading.enumerate()]
    workspace.offline = False
    with Scheduler(workspace).running():
        eventually(workspace.monitor.changes)


def test_the_catalog_raises_changes_of_programs_and_matches(
    monitor, in_memory, tmp_path, catalog, monkeypatch
):
    (path,) = monitor.repository(tmp_path, WRITE_UP).files
    assert monitor.news() == [("source_new", path)]
    assert monitor.changes()[0]["matched_program_id"] == "cs"
    for degree in ("PhD", "Master"):
        catalog("cs,MSCS,Stanford,Master,good", f"ee,MSEE,MIT,{degree},", "new,MBA,Yale,Master,")
        assert monitor.news() == [("opensist_program_changed", "ee")]
    catalog("cs,MSCS,Stanford,Master,")
    assert monitor.news() == [("opensist_description_changed", "cs")]
    monkeypatch.setenv("HIGH_CONFIDENCE", "1")
    assert monitor.news() == [("match_confidence_changed", path)]
    catalog("ee,MSEE,MIT,Master,")
    assert monitor.news() == [("match_changed", path)]
    assert [row["event_key"] for row in monitor.changes()[3:]] == [
        "opensist_description_changed:cs:no-desc:1",
        "match_confidence_changed:1:high_confidence:needs_review:2",
        "match_changed:1:cs:none:3",
    ]


def test_without_its_catalog_a_run_fails_and_matches_wait(monitor, in_memory, tmp_path, catalog):
    repository = monitor.repository(tmp_path, {"a.md": "# Stanford MSCS"})
    monitor.run()
    (tmp_path / "catalog.csv").rename(tmp_path / "away.csv")
    repository.commit({"a.md": "# MIT MSEE"})
    run = monitor.run()
    assert (run.errors[0][:12], run.events_created) == ("the catalog:", 1)
    (tmp_path / "away.csv").rename(tmp_path / "catalog.csv")
    assert monitor.news() == [("match_changed", "a.md")]


def test_the_preset_reads_write_ups_and_the_backend(monitor, tmp_path, stand_in, monkeypatch):
    monkeypatch.setenv("OPENSIST_API_ROOT", stand_in.url)
    stand_in.routes["/api/list/programs"] = {"data": {"Stanford": [{"Program": "MSCS"}]}}
    stand_in.routes["/api/query/program_description_batch"] = {"data": {}}
    assert [source.name for source in monitor.add({"preset": "opensist"})] == ["OpenCS", "GlobalCS", "CSGrad"]
    monitor.remove("OpenCS")
    monitor.remove("GlobalCS")
    ((name, text),), repository = WRITE_UP.items(), Repository(tmp_path / "mirror")
    repository.commit({f"docs/A/{name}": text, "docs/README.md": text, "docs/z.md": prose("z")})
    monitor.add({"preset": "opensist", "name": "CSGrad", "url": str(repository.folder)})
    assert monitor.news() == [("source_new", f"docs/A/{name}")]
    assert monitor.documents()[0]["matched_program_id"] == "MSCS@Stanford"


def test_offline_only_this_machine_is_read(tmp_path):
    with Watching(tmp_path / "data", offline=True) as monitor:
        monitor._crawler = lambda *_: pytest.fail("it was fetched")
        monitor.add({"name": "far", "url": "https://council.example/"})
        monitor.repository(tmp_path, WRITE_UP)
        run = monitor.run()
    assert (run.events_created, run.errors[0][:31]) == (1, "far: nothing is fetched offline")


def test_a_fault_is_no_change_and_leaves_no_validator(monitor, serve):
    assert serve(Fetched("a", "one", version="1"), version="list 1") == ["new"]
    assert serve(Fetched("a", " \n", version="2"), version="list 2", errors=1) == []
    assert serve(Failed("a", "504"), version="list 3", errors=1) == []
    assert monitor.sources()[0]["error"] == "'a' could not be read: 504"
    assert serve(Fetched("b", "scrolled in"), Fetched("b", "twice")) == ["new"]

    def broken(source, known):
        assert (known.version, known.documents["a"].version) == ("", "1")  # that of the stored content
        yield Fetched("a", "two", version="2")
        raise FeedError("cut off")

    monitor._crawler = lambda *asked: Listing(broken(*asked), is_complete=True)
    assert monitor.run().errors == ["council: cut off"]
    assert monitor.texts(3) == ("one", "two")
    assert len(monitor.changes()) == 3


def test_a_city_is_forwarded_each_state_once_and_the_inbox_stays(monitor, serve, clock):
    def forwarded():
        due = list(documents.unforwarded(monitor.database, clock()))
        for each in due:
            documents.mark_forwarded(monitor.database, each)
        return [(*each.body, not each.row.is_announced) for each in due]

    serve(Fetched("a", "one"))
    serve(Fetched("a", "one", extra="[1]"))
    assert (forwarded(), forwarded()) == ([("one", "[1]", False)], [])
    serve(Gone("a"))
    assert forwarded() == [("one", "[1]", True)]
    assert len(monitor.changes("pending")) == 3

    for text in "xyxyx":
        serve(Fetched("b", text))
        assert forwarded() == [(text, "", False)]
    assert serve(Fetched("b", "y")) == ["changed"]
    assert [row["flapping"] for row in monitor.changes()[-2:]] == [False, True]
    assert forwarded() == []
    clock.now += 6 * HOUR
    assert forwarded() == [("y", "", False)]
