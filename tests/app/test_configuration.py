import pytest

from tocsin import Tocsin, TocsinError
from tocsin.errors import InputError


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("retention_days = -1", "retention_days"),
        ("retension_days = 30", "retension_days"),
        ("offline = yes", "line 1"),
        ("[sources.gdelt]\nevents_url = 'ftp://x'", r"\[sources.gdelt\].*events_url"),
        ("[sources.gdlet]", "'gdlet'; choose from gdelt"),
        ("[feeds]\ngdelt = false", "choose from gdelt-events"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, config, cause):
    (tmp_path / "tocsin.toml").write_text(config)
    with pytest.raises(TocsinError, match=f"tocsin.toml: .*{cause}"):
        Tocsin(tmp_path).sources()


def test_a_choice_on_the_pages_overrides_the_file(open_workspace):
    settings = open_workspace("\ufeffretention_days = 30\npaused = true\n[feeds]\nusgs = false").settings
    settings.change({"retention_days": 0})
    settings.switch_feed("noaa", False)
    chosen = settings.read()
    assert (chosen.retention_days, chosen.paused, chosen.feeds) == (0, True, {"usgs": False, "noaa": False})


@pytest.mark.parametrize(
    "change",
    [
        {"retention_days": "soon"},
        {"colour": "red"},
        {"basemap_credit": "\ud800"},
        {"basemap_url": "https://tiles.example/map.png"},
        {"basemap_url": "https://a.example; script-src */{z}/{x}/{y}"},
    ],
)
def test_one_bad_setting_stores_none(open_workspace, change):
    settings = open_workspace().settings
    with pytest.raises(InputError):
        settings.change({"paused": True} | change)
    assert not settings.read().paused


def test_a_damaged_store_is_named_and_left_alone(tmp_path):
    (tmp_path / "signals.duckdb").write_text("not a database " * 1000)
    with pytest.raises(TocsinError, match=r"signals.duckdb is damaged"):
        Tocsin(tmp_path).events()
    assert (tmp_path / "signals.duckdb").read_text() == "not a database " * 1000
