import re
from pathlib import Path

from tests.support import program

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"


def install(folder, code):
    (folder / "river_gauges.py").write_text(code)
    (metadata := folder / "river_gauges-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: river-gauges\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[tocsin.sources]\ngauges = river_gauges:SOURCE\n")
    return {"PYTHONPATH": str(folder)}


def test_the_documented_plug_in_loads_files_and_has_a_feed(tmp_path):
    env = install(tmp_path, re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
    file = tmp_path / "overflows.csv"
    file.write_text("gauge,time,lat,lon\nweir,1741003200,48.1,2.2\nford,1741003200,999,2.2\n")
    done = program.run("--data", tmp_path / "data", "ingest", file, env=env)
    assert done.stdout.startswith("1 inserted, 0 updated, 0 duplicates, 0 skipped, 1 failed"), done.stderr
    listed = program.run("--data", tmp_path / "data", "sources", "--format", "csv", env=env).stdout
    assert re.search(r"^gauges,gauges,River gauges,true,waiting,.*,1,", listed, re.MULTILINE)


def test_a_broken_plug_in_is_named(tmp_path):
    done = program.run("--data", tmp_path / "data", "sources", env=install(tmp_path, "import no_such_module"))
    assert done.returncode == 1
    assert re.fullmatch(r"tocsin: the plug-?in river_gauges:SOURCE does not load .*\n", done.stderr)
