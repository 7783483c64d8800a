"""`Tocsin`, the Python API."""

import doctest
import re
import tempfile
from pathlib import Path

import pytest

from tests.support import town
from tests.support.alerts import Hook
from tests.support.gdelt import row, write_zip
from tests.support.repository import Repository
from tests.support.standin import Reply
from tocsin import Tocsin, TocsinError

ROOT = Path(__file__).parents[1]
OAK = "Water will be off on Oak Street between 2nd Avenue and 4th Avenue tomorrow from 9 am to 5 pm."


def test_world_signals_are_loaded_listed_and_removed(tmp_path):
    tocsin = Tocsin(tmp_path / "data")
    (table := tmp_path / "reports.csv").write_text("time,lat,lon,kind\n2025-03-03,-1.3,36.8,conflict")
    counts = tocsin.ingest(write_zip(tmp_path, 20250303120000, [row(), row(lat=999)]), table)
    assert counts.select("inserted", "failed", "errors").row(0) == (2, 1, [])
    assert tocsin.events(kind="conflict", country="Kenya")["source"].to_list() == ["user"]
    assert (tocsin.buckets().height, tocsin.log().height, tocsin.hotspots().height) == (2, 1, 0)
    assert tocsin.sources().filter(name="gdelt-events").select("state", "records").row(0) == ("waiting", 1)
    assert (tocsin.data_sets()["name"].to_list(), tocsin.remove_data_set("reports")) == (["reports"], 1)
    assert tocsin.rescore()["events"].item() == 1


def test_a_city_is_added_listed_used_and_removed(tmp_path):
    tocsin = Tocsin(tmp_path / "data")
    streets = town.files(tmp_path)["streets"]
    assert tocsin.add_city("Town", streets=streets, timezone="UTC", language="en")["name"] == "town"
    assert tocsin.add_city("town", stops=str(tmp_path / "stops.txt"))["counts"]["stop"] == 3
    assert tocsin.cities().select("name", "stops").rows() == [("town", 3)]
    found = tocsin.geocode("town", "12 Main St", "Zanzibar Road")
    assert [each["properties"]["quality"] for each in found] == [3, 0]
    with pytest.raises(TocsinError, match="time_zone"):
        tocsin.add_city("town", time_zone="UTC")
    tocsin.remove_city("town")
    assert tocsin.cities().is_empty()


def test_notices_are_added_corrected_and_listed(tmp_path):
    town.add(tmp_path)
    tocsin = Tocsin(tmp_path)
    (oak,) = tocsin.add_notices("town", text=OAK, published="2025-03-03")["notices"]
    assert (oak["outcome"], oak["timespan_end"]) == ("added", "2025-03-04T17:00:00-05:00")
    (file := tmp_path / "lost.txt").write_text("No water on Foo Road today.")
    report = tocsin.add_notices("town", file, tmp_path / "missing.txt")
    (lost,), (error,) = report["notices"], report["errors"]
    assert "missing.txt" in error
    assert [each["id"] for each in tocsin.notices(review=True)] == [lost["id"]]
    assert [each["id"] for each in tocsin.reprocess_notices()] == [lost["id"]]
    assert tocsin.correct_notice(lost["id"], places=["Farm Road"])["unplaced"] == []
    assert [each["title"] for each in tocsin.incidents(city="town", start="2025-04-01")] == ["Farm Road"]


def test_zones_targets_and_alerts(tmp_path, stand_in):
    tocsin, hook = Tocsin(tmp_path), Hook(stand_in)
    town.add(tmp_path)
    tocsin.add_target("phone", hook.url)
    tocsin.edit_target("phone", name="pager")
    zone = tocsin.add_zone(
        "home", city="town", address="Oak Street and 3rd Avenue", radius=100, targets=["pager"]
    )
    assert (tocsin.zones(), zone["area"]["radius_m"], tocsin.test_target("pager")) == ([zone], 100, None)

    tocsin.add_notices("town", text="Water is off on Oak Street between 2nd and 4th Avenue tomorrow.")
    assert tocsin.send_alerts() == 1
    assert [alert["id"] for alert in tocsin.alerts("home", "sent")] == [hook.bodies[1]["id"]]

    hook.answer(Reply(status=500))
    tocsin.edit_zone("home", area={"type": "city", "city": "town"})
    tocsin.add_notices("town", text="Pine Street is closed between 7th and 8th Avenue tomorrow.")
    with pytest.raises(TocsinError, match="pager: it answered 500"):
        tocsin.send_alerts()
    tocsin.remove_target("pager")
    tocsin.remove_zone("home")
    assert tocsin.targets() == tocsin.zones() == []


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda tocsin: Tocsin(5), "data must be str"),
        (lambda tocsin: tocsin.ingest(["a.csv"]), "each of paths must be"),
        (lambda tocsin: tocsin.ingest("a.csv", replace="no"), "replace must be bool, not 'no'"),
        (lambda tocsin: tocsin.events(start=2025), "start must be"),
        (lambda tocsin: tocsin.events(kind=[5]), "kind must be"),
        (lambda tocsin: tocsin.notices(category=5), "category must be"),
        (lambda tocsin: tocsin.add_notices("town", ""), "a path is empty"),
        (lambda tocsin: tocsin.add_notices("town", text=OAK, dry_run="no"), "dry_run must be"),
        (lambda tocsin: tocsin.reprocess_notices("an id", city="town"), "leave out `city`"),
        (lambda tocsin: tocsin.add_zone("home", lat="1", lon=2), "lat must be"),
        (lambda tocsin: tocsin.add_zone("home", country="KE", radius=50), "country and radius"),
        (lambda tocsin: tocsin.add_zone("home", city="town", radius=50), "city and radius"),
        (lambda tocsin: tocsin.alerts(state="snet"), "'sent'"),
        (lambda tocsin: tocsin.mark_changes("12", "ignored"), "ids must be"),
        (lambda tocsin: tocsin.set_catalog(""), "give None"),
        (lambda tocsin: tocsin.match("a.csv", [{"titel": "Anvil"}]), "'title'"),
    ],
)
def test_a_mistake_is_refused_in_one_line(tmp_path, mistake, cause):
    with pytest.raises(TocsinError, match=cause) as refusal:
        mistake(Tocsin(tmp_path))
    assert "\n" not in str(refusal.value)


def test_the_how_to_page_runs_as_written(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    failed, attempted = doctest.testfile("docs/how-to/use-python.md", module_relative=False)
    assert (failed, attempted > 10) == (0, True)


def test_the_reference_names_every_method():
    named = set(re.findall(r"`(\w+)\(", (ROOT / "docs/reference/python.md").read_text("utf-8")))
    assert named - {"Tocsin", "help"} == {name for name in vars(Tocsin) if not name.startswith("_")}


def test_a_repository_is_watched_and_matched_to_a_catalog(tmp_path):
    tocsin, repository = Tocsin(tmp_path / "data"), Repository(tmp_path / "docs")
    repository.commit({"anvil.md": "# Acme Anvil", "b.md": "# B", "c.md": "# C", "d.md": "# D"})
    (catalog := tmp_path / "catalog.csv").write_text("name,maker\nAnvil,Acme")
    assert tocsin.match(catalog, [{"title": "Acme Anvil"}])[0]["matched_program_id"] == "Anvil@Acme"
    assert (tocsin.add_watch("docs", str(repository.folder)), tocsin.set_catalog(catalog)) == (["docs"], 1)
    assert (tocsin.run_watch()["events_created"], tocsin.watch_sources()[0]["state"]) == (4, "live")
    assert [each["source_path"] for each in tocsin.watch_documents("high_confidence")] == ["anvil.md"]

    first = tocsin.watch_changes("pending")[0]["id"]
    assert tocsin.watch_diff(first)["after"] == "# Acme Anvil"
    with pytest.raises(TocsinError, match="'acknowledged', 'ignored'"):
        tocsin.mark_changes([first], "seen")
    tocsin.mark_changes([first], "consumed")
    assert len(tocsin.watch_changes("pending")) == 3

    repository.commit(dict.fromkeys(["b.md", "c.md", "d.md"]))
    assert "held until you answer" in tocsin.run_watch("docs")["errors"][0]
    assert tocsin.confirm_held("docs", tocsin.held_documents()[0]["id"]) == 1
    assert tocsin.dismiss_held("docs") == 2
    tocsin.remove_watch("docs")
    assert tocsin.watch_sources() == []
