import subprocess
import sys

import pytest

from tests.support.bluesky import frame
from tests.support.feeds import import_files, stored
from tocsin._core.clock import to_epoch
from tocsin.app import signals
from tocsin.app.ingest import choose_readers
from tocsin.signals.loading import File
from tocsin.signals.store.ingest import Counts

NOON = to_epoch("2025-03-03T12:00")
LINES = [
    frame("Flooding in Peru", NOON + 1, rkey="a"),
    frame("Flooding in Peru", NOON + 2, protocol=2),
    frame("Flooding in Peru", NOON + 1, rkey="a"),
    frame("good morning", NOON + 900),
    '{"$type":"error","error":"ConsumerTooSlow"}',
]


@pytest.fixture
def workspace(open_workspace):
    return open_workspace()


@pytest.fixture
def load(workspace, tmp_path):
    def load_files(*contents):
        files = [File(tmp_path / f"{number}.jsonl", f"{number}.jsonl") for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.path.write_bytes(content)
        return import_files(files, choose_readers(workspace.directory), workspace.ingest)

    return load_files


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n"), ("utf-16", "\r\n")]
)
def test_a_saved_file_loads_as_counts_and_only_once(load, workspace, encoding, ending):
    content = ending.join(LINES).encode(encoding)
    assert load(content).counts == Counts(inserted=1, skipped=3)
    assert load(content).counts == Counts(duplicates=1, skipped=3)
    assert stored(workspace)["article_count"].to_list() == [2]


def test_a_window_runs_on_into_the_next_file(load, workspace):
    load(*(line.encode() for line in LINES[:3]))
    assert stored(workspace)["article_count"].to_list() == [2]


def test_a_broken_line_costs_only_itself(load, workspace):
    report = load("\n".join([LINES[0][9:], LINES[1], "[" * 100_000, '{"x":' * 100_000]).encode())
    assert report.counts == Counts(inserted=1, failed=3)
    assert sorted(signals.log(workspace)["raw_excerpt"]) == ["line 1", "line 3", "line 4"]


def test_frames_that_are_not_one_a_line_are_refused_with_the_cure(load):
    assert "one frame a line" in load(LINES[0].replace(", ", ",\n").encode()).errors[0]


def test_files_are_counted_with_the_users_vocabulary(load, workspace):
    (workspace.directory / "chatter").mkdir()
    (workspace.directory / "chatter" / "heat.toml").write_text('[topics.heat]\nwords = ["canícula"]', "utf-8")
    load(frame("CANÍCULA en Madrid", NOON).encode())
    assert stored(workspace)["headline"].to_list() == ["1 post on Madrid: heat"]


@pytest.mark.recorded
def test_the_recordings_of_both_protocols_are_understood(load, recordings):
    files = [
        path.read_bytes().replace(b"Exampleville", b"Peru") for path in (recordings / "bluesky").iterdir()
    ]
    assert load(*files).counts == Counts(inserted=1, skipped=7)


def test_other_commands_load_neither_the_gazetteer_nor_the_clients():
    code = "import sys, tocsin.cli.main, tocsin.signals.sources.registry; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "tocsin.signals.sources.bluesky" in loaded
    assert not {"telethon", "websockets", "ahocorasick_rs", "tocsin.signals.chatter.gazetteer"} & set(loaded)


@pytest.mark.parametrize("spelling", ['"{}"', "{}.0"])
def test_a_time_that_another_tool_rewrote_is_read(load, spelling):
    time = f"{NOON + 1}000000"
    assert load(LINES[0].replace(time, spelling.format(time)).encode()).counts == Counts(inserted=1)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1, 1), (1, 3, 0), (3, 2)])
def test_the_parts_of_a_capture_add_up_in_any_order_and_only_once(load, workspace, order):
    lines = [frame("Flooding in Peru", NOON + second) + "\n" for second in (1, 20, 40, 60, 200, 310)]
    parts = [lines[:1], lines[1:3], lines[3:], lines]
    for number in order:
        load("".join(parts[number]).encode())
    assert stored(workspace).select("article_count", "headline").rows() == [
        (5, "5 posts on Peru: flood"),
        (1, "1 post on Peru: flood"),
    ]


def test_parts_that_are_too_large_to_be_read_as_one_add_up(load, workspace, monkeypatch):
    monkeypatch.setattr("tocsin.signals.loading.BYTES_PER_TASK", 1)
    load(*(line.encode() for line in LINES[:2]))
    assert stored(workspace)["article_count"].to_list() == [2]
