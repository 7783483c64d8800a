import json
import re
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.support import gdelt, program
from tests.support.records import batch, event
from tests.support.snapshots import fill
from tests.support.standin import eventually
from tocsin._core.retry import Backoff
from tocsin._core.storage import Folder
from tocsin.app.scheduler import PublisherTiming, Scheduler
from tocsin.app.snapshots import Destination
from tocsin.signals.snapshots import layout

QUICK = PublisherTiming(quiet=0.02, retry=Backoff(0.02, 1))


@pytest.fixture
def workspace(open_workspace):
    return open_workspace("offline = true")


@contextmanager
def publishing(workspace, root, pace=QUICK):
    published = []
    scheduler = Scheduler(workspace)
    scheduler.add_publisher(Destination(str(root)), lambda manifest: published.append(manifest.events), pace)
    with scheduler.running():
        yield published


def test_it_publishes_at_the_start_and_after_news_alone(workspace, tmp_path):
    news = batch(event())
    with publishing(workspace, tmp_path / "root") as published:
        eventually(lambda: published == [0])
        workspace.ingest(news)
        eventually(lambda: published == [0, 1])
        workspace.ingest(news)
        time.sleep(0.3)
    assert published == [0, 1]


def test_it_survives_a_root_that_cannot_be_written(workspace, tmp_path, caplog):
    fill(workspace, days=1)
    (root := tmp_path / "root").touch()
    with publishing(workspace, root) as published:
        eventually(lambda: "Publishing again" in caplog.text)
        root.unlink()
        eventually(lambda: published == [3])


def test_a_store_that_is_never_quiet_is_published_all_the_same(workspace, tmp_path):
    with publishing(workspace, tmp_path / "root", PublisherTiming(quiet=0.3, patience=0)) as published:
        eventually(lambda: workspace.ingest(batch(event())) and len(published) > 1)


def test_commands_work_beside_the_worker_and_sigterm_stops_it(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    (data / "tocsin.toml").write_text("[publish]\nroot = 'public'\nkeep_last = 1")
    root = Folder(data / "public")
    with program.start("--data", data, "worker", "--offline") as worker:
        try:
            assert "Publishing" in worker.stderr.readline()
            assert "with 0 events" in worker.stderr.readline()
            file = gdelt.write_zip(tmp_path, "20250303120000", [gdelt.row(), gdelt.row()])
            assert program.rows("--data", data, "ingest", file)[0]["inserted"] == 2
            assert "with 2 events" in worker.stderr.readline()

            (exported,) = program.rows("--data", data, "export", tmp_path / "out")
            assert re.fullmatch(rf"{tmp_path}/out/session-\d{{8}}T\d{{6}}Z", exported["path"])
            (manifest,) = program.rows("--data", data, "publish")
            assert root.names() == ["LATEST", manifest["version"]]
            assert json.loads(root.read(f"{layout.latest(root)}/manifest.json")) == manifest

            url = json.loads((data / "server.json").read_text())["url"]
            assert httpx.get(f"{url}api/v1/events", trust_env=False).status_code == 401
        finally:
            worker.terminate()
        assert (worker.wait(30), worker.stderr.read()) == (0, "")
    assert not (data / "server.json").exists()


@pytest.mark.parametrize(
    ("words", "cure"), [(["publish"], "give ROOT"), (["export", "/dev/null/x"], "check the path")]
)
def test_a_fault_is_one_line(tmp_path, words, cure):
    done = program.run("--data", tmp_path, *words)
    assert (done.returncode, done.stderr.count("\n"), cure in done.stderr) == (1, 1, True)
