"""Adding a city again."""

import pytest
from msgspec.structs import replace

from tests.support import town
from tocsin.errors import InputError
from tocsin.streets import store
from tocsin.streets.city import City
from tocsin.streets.importers.city import CitySpec, add_city

LAYERS = ["boundary", "districts", "stops", "parcels"]


@pytest.fixture
def files(tmp_path):
    """Millbrook with every layer, and a stop that comes with its streets."""
    stop = town.spot(50, 50, name="Depot", highway="bus_stop")
    files = town.files(tmp_path) | {
        "streets": town.save(tmp_path / "more.json", [stop, *town.features("en")])
    }
    add_city(tmp_path, "town", CitySpec("America/Toronto", "en", **files))
    return files


def held(data):
    city = store.load(data, "town")
    return (
        city.profile,
        city.boundary,
        city.streets,
        sorted((each.kind, each.name, each.shape) for each in city.sites),
    )


@pytest.mark.parametrize("is_from_first_release", [False, True])
@pytest.mark.parametrize("given", ["streets", *LAYERS])
def test_what_is_not_given_again_is_kept(tmp_path, files, given, is_from_first_release):
    before = held(tmp_path)
    if is_from_first_release:
        store.save(tmp_path, replace(store.load(tmp_path, "town"), layers=None, replaced_stops=[]))
    for _ in range(2):
        kept = add_city(tmp_path, "Town", CitySpec(**{given: files[given]})).kept
        assert (held(tmp_path), {*kept}) == (before, {"streets", *LAYERS} - {given})


def test_a_layer_is_replaced_or_dropped_and_a_setting_changed(tmp_path, files):
    harbour = town.save(tmp_path / "harbour.json", [town.box(0, 0, 100, 100, name="Harbour")])
    add_city(
        tmp_path, "town", CitySpec("Europe/Rome", districts=harbour, drop=("stops", "boundary", "parcels"))
    )
    city = City.open(tmp_path, "town")
    assert ("Harbour" in city.district_names, "Westside" in city.district_names) == (True, False)
    assert (city.boundary, city.timezone.key, city.language) == (None, "Europe/Rome", "en")
    assert (city.profile.counts["stop"], "parcel" in city.profile.counts) == (1, False)
    assert city.bounds == store.load(tmp_path, "town").street_bounds


def test_a_mistake_changes_nothing(tmp_path, files):
    elsewhere = {"type": "LineString", "coordinates": [[-79.4, 43.6], [-79.3, 43.6]]}
    streets = town.save(
        tmp_path / "far.json", [{"type": "Feature", "properties": {"name": "Bay St"}, "geometry": elsewhere}]
    )
    add_city(tmp_path, "town", CitySpec(drop=("parcels",)))
    before = held(tmp_path)
    for recipe, advice in [
        (CitySpec(streets=streets), "--drop boundary"),
        (CitySpec(stops=files["stops"], drop=("stops",)), "contradict"),
        (CitySpec(drop=("parcels",)), "boundary, districts, stops"),
    ]:
        with pytest.raises(InputError, match=advice):
            add_city(tmp_path, "town", recipe)
        assert held(tmp_path) == before
