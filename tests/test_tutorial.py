"""Runs the tutorial's commands, and compares what they print with what the page shows."""

import doctest
import re
import shlex
from pathlib import Path

import httpx

from tests.support import program

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text("utf-8")

# Ids, a feed's secret, the rule under a table's heading, and dates after those of the example table.
VARYING = re.compile(r"^[a-z0-9]{8}(?=  )|(?<=/zones/)[\w-]+|─+|20(?!25)\d\d-\d\d-\d\d", re.MULTILINE)
ALERT_TIME = re.compile(r"^\? \d\d:\d\d", re.MULTILINE)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def comparable(output):
    return [line.split() for line in ALERT_TIME.sub("?", VARYING.sub("?", output)).splitlines()]


def test_the_tutorial_shows_what_happens(tmp_path, monkeypatch, launch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("TOCSIN_DATA", str(tmp_path))
    env = {"TOCSIN_DATA": str(tmp_path), "COLUMNS": "120"}
    *steps, (serve, greeting) = re.findall(
        r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks("console")), re.MULTILINE
    )
    assert len(steps) == TUTORIAL.count("\n$ ") - 1

    for command, shown in steps:
        echo, _, words = command.rpartition("| ")
        done = program.run(*shlex.split(words)[1:], env=env, input=" ".join(shlex.split(echo)[1:]))
        assert done.returncode == 0, done.stderr
        assert comparable(done.stdout + done.stderr) == comparable(shown), command

    (python,) = blocks("pycon")
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(python, {}, "tutorial", None, 0)
    )
    assert outcome.attempted and not outcome.failed

    server = launch(*shlex.split(serve)[1:], env=env)
    assert server.log[-1].startswith(greeting.strip().replace("http://127.0.0.1:8000/", server.url))
    assert "Oak Street" in httpx.get(f"{server.url}notices", trust_env=False).text
    assert server.stop() == 0
