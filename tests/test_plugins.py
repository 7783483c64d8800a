"""The examples of docs/plugins.md, installed as outside packages and run through the program."""

import ast
import json
import re
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support import program, town
from tocsin.app.watch import Monitor
from tocsin.cli.main import app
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


def forget_plugins():
    for registered in REGISTRIES.values():
        registered.cache_clear()
    for _, module, _, _ in EXAMPLES.values():
        sys.modules.pop(module, None)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a group's example as pip would, with other code if that is given."""

    def install(group, code=None):
        name, module, target, example = EXAMPLES[group]
        (tmp_path / f"{module}.py").write_text(code or example)
        (metadata := tmp_path / f"{module}-1.0.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}:{target}\n")
        monkeypatch.syspath_prepend(tmp_path)
        forget_plugins()

    yield install
    forget_plugins()


@pytest.fixture
def tocsin(tmp_path):
    """Run a command in this process, where the plugin is installed, and return its output."""

    def run(*words):
        done = CliRunner().invoke(app, ["--data", str(tmp_path / "data"), *map(str, words)])
        assert done.exit_code == 0, (done.stderr, done.exception)
        return done.stdout

    return run


def test_the_documented_source_loads_files_and_has_a_feed(tmp_path, install, tocsin):
    install("tocsin.sources")
    file = tmp_path / "overflows.csv"
    file.write_text("gauge,time,lat,lon\nweir,1741003200,48.1,2.2\nford,1741003200,999,2.2\n")
    assert tocsin("ingest", file).startswith("1 inserted, 0 updated, 0 duplicates, 0 skipped, 1 failed")
    listed = tocsin("sources", "--format", "csv")
    assert re.search(r"^gauges,gauges,River gauges,true,waiting,.*,1,", listed, re.MULTILINE)


def test_the_documented_preset_sets_up_a_city_and_its_notices(tmp_path, install, tocsin, stand_in):
    install("tocsin.notice_sources")
    streets = town.save(tmp_path / "streets.geojson", [town.line([(0, 0), (400, 0)], name="Oak Street")])
    tocsin("city", "add", "millbrook", "--preset", "millbrook", "--streets", streets)
    stand_in.routes["/cuts"] = "CURRENT CUTS\n7|2099-03-04 09:00|2099-03-04 17:00|No water on Oak Street."
    source = "millbrook-water", f"{stand_in.url}/cuts", "--option", "delay=0"
    tocsin("watch", "add", *source, "--preset", "millbrook")
    tocsin("watch", "run")
    notice = json.loads(tocsin("notices", "list", "--format", "jsonl"))
    assert (notice["categories"], notice["timespan_end"]) == (["water"], "2099-03-04T17:00:00-05:00")
    assert notice["geojson"]["features"]

    shutil.rmtree(tmp_path / "millbrook_water-1.0.dist-info")
    forget_plugins()
    with Monitor(tmp_path / "data") as monitor:
        assert "no plugin reads the layout 'millbrook-cuts'" in monitor.run().errors[0]


def test_the_documented_geocoder_places_an_address(tmp_path, install, tocsin, stand_in):
    install("tocsin.geocoders")
    town.add(tmp_path / "data")
    stand_in.routes["/search"] = [town.at(300, 100)]
    table = f'[geocoders.town]\nuse = ["register"]\nregister_url = "{stand_in.url}/search"'
    (tmp_path / "data" / "tocsin.toml").write_text(table)
    feature = json.loads(tocsin("geocode", "--city", "town", "12 Quarry Road"))
    assert (feature["properties"]["provider"], feature["properties"]["quality"]) == ("register", 3)
    assert town.metres(feature["geometry"]["coordinates"]) == (300, 100)
    assert stand_in.requests[0].query == {"street": "Quarry Road", "number": "12"}


def test_a_broken_plugin_is_named(tmp_path, install):
    install("tocsin.sources", "import no_such_module")
    done = program.run("--data", tmp_path / "data", "sources", env={"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1
    assert re.fullmatch(r"tocsin: the plugin river_gauges:SOURCE does not load .*\n", done.stderr)


@pytest.mark.parametrize(("group", "taken"), [*zip(REGISTRIES, ("usgs", "opensist", "google"), strict=True)])
@pytest.mark.parametrize("fault", ["does not load", "is not a", "which is taken"])
def test_every_group_refuses_a_broken_plugin_alike(install, group, taken, fault):
    name, module, target, example = EXAMPLES[group]
    code = {"does not load": "1 / 0", "is not a": f"{target} = 7"}
    install(group, code.get(fault, example.replace(f'"{name}"', f'"{taken}"')))
    with pytest.raises(ConfigError, match=f"the plugin {module}:{target} .*{fault}.*uninstall it"):
        REGISTRIES[group]()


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
