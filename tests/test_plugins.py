"""The examples of docs/plugins.md, installed as outside packages and run through the program."""

import ast
import json
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.support import program, town
from tocsin.errors import ConfigError
from tocsin.signals.sources import registry
from tocsin.streets.providers import fallbacks
from tocsin.watch import presets

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "plugins.md").read_text("utf-8")
EXAMPLES = {
    group: (name, module, target, code)
    for group, name, module, target, code in re.findall(
        r'entry-points."(.+?)"]\n(\w+) = "(\w+):(\w+)".*?```python\n(.*?)```', PAGE, re.DOTALL
    )
}
REGISTRIES = {
    "tocsin.sources": registry.registered,
    "tocsin.notice_sources": presets.registered,
    "tocsin.geocoders": fallbacks.registered,
}


def install(folder, group, code=None):
    """Put a group's example in a folder as pip would, with other code if that is given."""
    name, module, target, example = EXAMPLES[group]
    (folder / f"{module}.py").write_text(code or example)
    (metadata := folder / f"{module}-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}:{target}\n")


@pytest.fixture
def tocsin(tmp_path):
    def run(*words):
        return program.run("--data", tmp_path / "data", *words, env={"PYTHONPATH": str(tmp_path)})

    return run


def test_the_documented_source_loads_files_and_has_a_feed(tmp_path, tocsin):
    install(tmp_path, "tocsin.sources")
    file = tmp_path / "overflows.csv"
    file.write_text("gauge,time,lat,lon\nweir,1741003200,48.1,2.2\nford,1741003200,999,2.2\n")
    done = tocsin("ingest", file)
    assert done.stdout.startswith("1 inserted, 0 updated, 0 duplicates, 0 skipped, 1 failed"), done.stderr
    listed = tocsin("sources", "--format", "csv").stdout
    assert re.search(r"^gauges,gauges,River gauges,true,waiting,.*,1,", listed, re.MULTILINE)


def test_the_documented_preset_sets_up_a_city_and_its_notices(tmp_path, tocsin, stand_in):
    install(tmp_path, "tocsin.notice_sources")
    streets = town.save(tmp_path / "streets.geojson", [town.line([(0, 0), (400, 0)], name="Oak Street")])
    assert tocsin("city", "add", "millbrook", "--preset", "millbrook", "--streets", streets).returncode == 0
    stand_in.routes["/cuts"] = "CURRENT CUTS\n7|2099-03-04 09:00|2099-03-04 17:00|No water on Oak Street."
    source = "millbrook-water", f"{stand_in.url}/cuts", "--option", "delay=0"
    tocsin("watch", "add", *source, "--preset", "millbrook")
    assert tocsin("watch", "run").returncode == 0
    notice = json.loads(tocsin("notices", "list", "--format", "jsonl").stdout)
    assert (notice["categories"], notice["timespan_end"]) == (["water"], "2099-03-04T17:00:00-05:00")
    assert notice["geojson"]["features"]

    without_plugin = program.run("--data", tmp_path / "data", "watch", "run")
    assert "no plugin reads the layout 'millbrook-cuts'" in without_plugin.stderr


def test_the_documented_geocoder_places_an_address(tmp_path, tocsin, stand_in):
    install(tmp_path, "tocsin.geocoders")
    town.add(tmp_path / "data")
    stand_in.routes["/search"] = [town.at(300, 100)]
    table = f'[geocoders.town]\nuse = ["register"]\nregister_url = "{stand_in.url}/search"'
    (tmp_path / "data" / "tocsin.toml").write_text(table)
    feature = json.loads(tocsin("geocode", "--city", "town", "12 Quarry Road").stdout)
    assert (feature["properties"]["provider"], feature["properties"]["quality"]) == ("register", 3)
    assert town.metres(feature["geometry"]["coordinates"]) == (300, 100)
    assert stand_in.requests[0].query == {"street": "Quarry Road", "number": "12"}


def test_a_broken_plugin_is_named(tmp_path, tocsin):
    install(tmp_path, "tocsin.sources", "import no_such_module")
    done = tocsin("sources")
    assert done.returncode == 1
    assert re.fullmatch(r"tocsin: the plugin river_gauges:SOURCE does not load .*\n", done.stderr)


@pytest.mark.parametrize(("group", "taken"), [*zip(REGISTRIES, ("usgs", "opensist", "google"), strict=True)])
@pytest.mark.parametrize("fault", ["does not load", "is not a", "which is taken"])
def test_every_group_refuses_a_broken_plugin_alike(tmp_path, monkeypatch, group, taken, fault):
    name, module, target, example = EXAMPLES[group]
    code = {"does not load": "1 / 0", "is not a": f"{target} = 7"}
    install(tmp_path, group, code.get(fault, example.replace(f'"{name}"', f'"{taken}"')))
    monkeypatch.syspath_prepend(tmp_path)
    try:
        with pytest.raises(ConfigError, match=f"the plugin {module}:{target} .*{fault}.*uninstall it"):
            REGISTRIES[group].__wrapped__()
    finally:
        sys.modules.pop(module, None)


def test_the_examples_and_sofia_import_only_what_the_page_offers():
    offered = {
        (module, name)
        for module, names in re.findall(r"^\| `(tocsin\.[\w.]+)` \| (.*) \|$", PAGE, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
    }
    assert all(hasattr(import_module(module), name) for module, name in offered)
    sofia = [path.read_text("utf-8") for path in (ROOT / "src" / "tocsin_sofia").glob("*.py")]
    imported = {
        (getattr(node, "module", alias.name), alias.name)
        for code in (*sofia, *(code for *_, code in EXAMPLES.values()))
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    assert sofia
    assert {pair for pair in imported if pair[0].partition(".")[0] == "tocsin"} <= offered
