"""Repositories, and the changes that their commits raise."""

import random
import re
import shutil
import subprocess

import pytest

from tests.support.repository import prose
from tocsin.errors import InputError, NotFoundError
from tocsin.watch.document import digest
from tocsin.watch.git import MAX_FILE

A, B, C = prose("alpha"), prose("beta"), prose("gamma")


def test_a_repeat_is_a_change_and_a_rerun_is_none(monitor, tmp_path):
    repository = monitor.repository(tmp_path, {"a.md": A, "c.md": C})
    assert monitor.news() == [("source_new", "a.md"), ("source_new", "c.md")]
    steps = [(B, "changed"), (A, "changed"), (B, "changed"), (None, "removed"), (B, "new"), (None, "removed")]
    for body, kind in steps:
        repository.commit({"a.md": body})
        assert monitor.news() == [(f"source_{kind}", "a.md")]
    assert monitor.news() == []
    assert monitor.changes()[4]["event_key"] == f"source_changed:docs:a.md:{digest(B)}:4"
    assert monitor.runs()[0]["documents_seen"] == 1


def test_white_space_and_front_matter_are_no_change(monitor, in_memory, tmp_path):
    repository = monitor.repository(tmp_path, {"a.md": A})
    monitor.run()
    repository.commit({"a.md": f"---\nrank: 2\n---\n{A}  \n".replace("\n", "\r\n")})
    assert monitor.news() == []


def test_only_markdown_below_the_roots_is_read_whatever_its_name(monitor, tmp_path):
    wanted = ["docs/100% #1 A&M's (清华).md", "docs/deep/B.MDX"]
    others = ["docs2/a.md", "docs/assets/a.md", "docs/a.txt", "a.md"]
    files = {path: prose(f"p{number}x") for number, path in enumerate(wanted + others)}
    monitor.repository(tmp_path, files, roots=["./docs/"], exclude=["assets"])
    assert monitor.news() == [("source_new", path) for path in wanted]
    first = monitor.documents()[0]
    escaped = "docs/100%25%20%231%20A%26M%27s%20%28%E6%B8%85%E5%8D%8E%29.md"
    assert first["source_url"].endswith(f"/blob/{first['source_commit']}/{escaped}")


def test_an_empty_listing_removes_nothing(monitor, in_memory, tmp_path):
    repository = monitor.repository(tmp_path, {"a.md": A})
    monitor.run()
    repository.commit({"a.md": None, "b.txt": "b"})
    assert monitor.news(errors=1) == []
    assert "no markdown files" in monitor.sources()[0]["error"]


def test_many_files_that_vanish_at_once_wait_for_the_operator(monitor, in_memory, tmp_path):
    files = {f"{number}.md": prose(number) for number in range(6)}
    repository = monitor.repository(tmp_path, files)
    monitor.run()
    repository.commit(dict.fromkeys(["0.md", "1.md", "2.md", "3.md"]))
    assert monitor.news(errors=1) == []
    repository.commit({f"new/{number}.md": prose(f"new{number}") for number in range(9)})
    assert {kind for kind, _ in monitor.news(errors=1)} == {"source_new"}

    first, second, *_ = (row["id"] for row in monitor.held())
    assert (monitor.confirm("docs", [first]), monitor.dismiss("docs")) == (1, 3)
    assert (monitor.sources()[0]["error"], monitor.news()) == (None, [])
    monitor.confirm("docs", [second])
    repository.commit({"2.md": files["2.md"]})
    assert monitor.news() == []
    removed = [row["source_path"] for row in monitor.changes() if row["event_type"] == "source_removed"]
    assert (removed, [row["source_path"] for row in monitor.held()]) == (["0.md", "1.md"], ["3.md"])


def test_a_moved_file_keeps_its_row(monitor, tmp_path):
    repository = monitor.repository(tmp_path, {"one/a.md": A, "one/b.md": B, "c.md": C})
    monitor.run()
    ids = {row["title"]: row["id"] for row in monitor.documents()}
    repository.commit({"one/a.md": None, "one/b.md": None, "two/a.md": A, "renamed.md": f"{B} and more"})
    assert monitor.news() == [("source_changed", "renamed.md")]
    assert {row["title"]: row["id"] for row in monitor.documents()} == ids

    repository.commit({"one/a.md": A})
    assert monitor.news() == [("source_new", "one/a.md")]
    repository.commit({"c.md": None, "two/c.md": prose("other")})
    assert monitor.news() == [("source_new", "two/c.md"), ("source_removed", "c.md")]
    repository.move("two/c.md", "c.md")
    assert monitor.news() == []


def test_files_over_the_bound_wait_and_still_move(monitor, tmp_path):
    files = {
        "1 readme.md": "short",
        "2.md": b"\xff\xfe",
        "3.md": "x" * (MAX_FILE + 1),
        "a.md": A,
        "b.md": B,
    }
    repository = monitor.repository(tmp_path, files, max_downloads=1, filter={"min_length": 20})
    assert [monitor.news() for _ in files] == [[], [], [], [("source_new", "a.md")], [("source_new", "b.md")]]
    statuses = [row["parse_status"] for row in monitor.documents(everything=True)]
    assert statuses == ["ignored", "parse_failed", "parse_failed", "ok", "ok"]
    repository.commit({"a.md": None, "b.md": None, "x/a.md": A, "x/b.md": B})
    assert monitor.news() + monitor.news() == []
    assert [row["source_path"] for row in monitor.documents()] == ["2.md", "3.md", "x/a.md", "x/b.md"]


def test_an_unreadable_or_huge_file_hides_no_later_change(monitor, tmp_path):
    repository = monitor.repository(tmp_path, {"a.md": A})
    monitor.run()
    for body in (b"\xff", b"x" * (MAX_FILE + 1), A):
        repository.commit({"a.md": body})
        assert monitor.news() == []
        assert monitor.documents()[0]["parse_status"] == ("ok" if body == A else "parse_failed")
    repository.commit({"a.md": B})
    assert monitor.news() == [("source_changed", "a.md")]


def test_a_new_label_or_filter_applies_to_what_is_stored(monitor, in_memory, tmp_path):
    url = str(monitor.repository(tmp_path, {"a.md": A, "b.md": B}).folder)
    monitor.run()
    monitor.add({"name": "docs", "url": url, "license_label": "MIT"})
    assert monitor.news() == [("license_changed", "a.md"), ("license_changed", "b.md")]
    monitor.add({"name": "docs", "url": url, "license_label": "MIT", "filter": {"keywords": ["ALPHA"]}})
    assert monitor.news() == [("source_removed", "b.md")]


@pytest.mark.parametrize("file", ["HEAD", "watched"])
def test_a_damaged_cache_is_made_anew(monitor, tmp_path, file):
    repository = monitor.repository(tmp_path, {"a.md": A})
    monitor.run()
    next(monitor.fetcher.cache.rglob(file)).write_text("")
    repository.commit({"a.md": B})
    assert monitor.news() == [("source_changed", "a.md")]


def test_a_shallow_clone_is_read(monitor, tmp_path):
    version = tuple(map(int, re.findall(rb"\d+", subprocess.check_output(["git", "version"]))))
    if not (version >= (2, 45) or (2, 39, 4) <= version < (2, 40)):
        pytest.skip("this git may not know GIT_NO_LAZY_FETCH")
    repository = monitor.repository(tmp_path, {"a.md": A})
    for body, kind in [(B, "source_new"), (C, "source_changed")]:
        repository.commit({"a.md": prose("between")})
        repository.commit({"a.md": body})
        (repository.folder / "shallow").write_bytes(repository.git("rev-parse", "main"))
        assert monitor.news() == [(kind, "a.md")]


def test_a_file_name_cannot_drive_the_terminal(monitor, tmp_path, caplog):
    monitor.repository(tmp_path, {"\x1b[2J.md": b"\xff"})
    monitor.run()
    assert r"'\x1b[2J.md' could not be read" in caplog.text


def test_diffs_come_from_a_cache_that_may_be_deleted(monitor, tmp_path):
    repository = monitor.repository(tmp_path, {"a.md": A})
    monitor.run()
    repository.commit({"a.md": B})
    monitor.run()
    shutil.rmtree(monitor.fetcher.cache)
    with pytest.raises(NotFoundError, match="a run fetches it again"):
        monitor.diff(2)
    assert monitor.news() == []
    assert [monitor.texts(1), monitor.texts(2)] == [("", A), (A, B)]


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "ext::true"},
        {"url": "/srv/a", "options": None},
        {"url": "~no-such-user/a"},
        {"url": "/srv/\0"},
        {"url": "http://[a", "type": "page"},
        {"url": "--upload-pack=a:b"},
        {"url": "ssh://-oOption/a"},
        {"url": "https://me:secret@localhost/a.git"},
        {"url": "/srv/a", "branch": "--force"},
        {"url": "/srv/a", "branch": "a:refs/b"},
        {"url": "/srv/a", "name": "a:b"},
        {"url": "file:///srv/a", "type": "page"},
    ],
)
def test_an_address_is_never_an_order_to_git(monitor, fields):
    with pytest.raises(InputError) as refusal:
        monitor.add({"name": "docs", "type": "git"} | fields)
    assert "secret" not in str(refusal.value)


def test_the_token_is_for_github_alone_and_in_no_argument(monitor, tmp_path, stand_in, monkeypatch):
    calls, start = [], subprocess.Popen
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    monkeypatch.setattr(
        subprocess, "Popen", lambda words, **how: calls.append((words, how)) or start(words, **how)
    )
    monitor.add({"name": "docs", "url": f"{stand_in.url}/docs.git"})
    (error,) = monitor.run().errors
    assert "not found" in error
    assert ["Authorization" in request.headers for request in stand_in.requests] == [False]

    login = "eC1hY2Nlc3MtdG9rZW46c2VjcmV0"
    asked = ["git", "config", "--get-urlmatch", "http.extraHeader", "https://github.com/a/b"]
    assert login in subprocess.run(asked, env=calls[0][1]["env"], capture_output=True, text=True).stdout
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file())
    assert not any(word in f"{[words for words, _ in calls]}{stored}" for word in ("secret", login))


@pytest.mark.parametrize("seed", range(4))
def test_the_changes_of_any_history_rebuild_its_last_state(monitor, tmp_path, seed, request):
    if seed:  # the first history goes through git
        request.getfixturevalue("in_memory")
    chance = random.Random(seed)
    paths = [f"{folder}/{name}.md" for folder in ("一", "b #") for name in ("x", "y%20", "z")]
    texts = [prose(topic) + tail for topic in "abc" for tail in ("", " too")]
    repository = monitor.repository(tmp_path, {"kept.md": prose("kept")}, max_downloads=chance.choice([0, 2]))
    for _ in range(12):
        edits = {}
        for path, other in (chance.sample(paths, 2) for _ in range(chance.randint(1, 3))):
            moved = {path: None, other: repository.files.get(path)}
            edits |= chance.choice(
                [{path: chance.choice(texts)}, {path: chance.choice(texts)}, {path: None}, moved]
            )
        repository.commit(edits)
        if chance.random() < 0.7:
            monitor.news()
    for _ in range(4):  # enough for the bound
        monitor.news()

    state = {}
    for change in monitor.changes():
        id = change["source_document_id"]
        _, previous = state.pop(id, (None, None))
        assert previous == (None if change["event_type"] == "source_new" else change["previous_hash"])
        assert previous != change["current_hash"]
        if change["current_hash"]:
            state[id] = change["source_path"], change["current_hash"]
    assert sorted(state.values()) == sorted((path, digest(text)) for path, text in repository.files.items())
