"""`Tocsin`, the Python API."""

import pytest

from tests.support import town
from tocsin import Tocsin, TocsinError

OAK = "Water will be off on Oak Street between 2nd Avenue and 4th Avenue tomorrow from 9 am to 5 pm."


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
