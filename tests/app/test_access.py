"""One data directory, several processes, and kills."""

from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

from tests.support import program
from tests.support.gdelt import row, write_zip
from tocsin import Tocsin
from tocsin.app import access
from tocsin.errors import InputError


def test_everything_works_through_a_running_server_and_gives_the_same(launch, tmp_path):
    tocsin = Tocsin(tmp_path / "data")
    file = write_zip(tmp_path, 20250303120000, [row(), row(root="19", lat=10), row(lat=999)])

    def listings():
        return [
            tocsin.events(),
            tocsin.buckets(kind="protest", bbox=(0, 0, 9, 60)),
            tocsin.log(),
            tocsin.rescore(),
        ]

    server = launch("--data", tocsin.directory, "serve", "--offline", env={"TOCSIN_TOKEN": "s3cret"})
    assert tocsin.events().is_empty()
    assert program.rows("--data", tocsin.directory, "ingest", file)[0]["inserted"] == 2
    assert "offline" in tocsin.sources()["state"]
    assert (tocsin.directory / access.SERVER_FILE).stat().st_mode & 0o077 == 0
    second = program.run("--data", tocsin.directory, "serve", "--offline", "--port", "0")
    assert f"already serves {tocsin.directory} at {server.url}" in second.stderr
    with pytest.raises(InputError, match=r"^'gdlet' is not a source"):
        tocsin.events(source="gdlet")
    served = listings()

    assert server.stop() == 0
    assert [frame.height for frame in served] == [2, 1, 1, 1]
    for remote, local in zip(served, listings(), strict=True):
        assert_frame_equal(remote, local)


def test_a_killed_server_leaves_nothing_in_the_way(launch, tmp_path):
    tocsin = Tocsin(tmp_path / "data")
    server = launch("--data", tocsin.directory, "serve", "--offline")
    tocsin.ingest(write_zip(tmp_path, 20250303120000, [row()]))
    server.process.kill()
    server.process.wait()
    assert tocsin.events().height == 1


def test_a_command_waits_for_another_instead_of_failing(tmp_path):
    with access.open_for_serving(tmp_path):
        waiting = program.start("--data", tmp_path, "rescore")
        assert "Waiting for another" in waiting.stderr.readline()
    with waiting:
        assert waiting.wait(30) == 0


def test_serve_deletes_synthetic_records(launch, tmp_path):
    tocsin = Tocsin(tmp_path / "data")
    tocsin.ingest(
        Path(program.__file__).with_name("synthetic") / "events.jsonl",
        write_zip(tmp_path, 20250303120000, [row()]),
    )
    assert set(tocsin.events()["source"]) == {"fixtures", "gdelt"}
    launch("--data", tocsin.directory, "serve", "--offline").stop()
    assert tocsin.events()["source"].to_list() == ["gdelt"]
    assert (tocsin.buckets()["event_count"].to_list(), tocsin.log().height) == ([1], 0)
