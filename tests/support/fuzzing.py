"""Schemathesis against a running server. TOCSIN_FUZZ=200 makes a long run, of 200 tries a route."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.program import environment

SEALED = {"PYTHONPATH": str(Path(__file__).with_name("sealed"))}

TIMES = ["0001-01-01", "1899-12-31T23:59:59+14:00", "1970-01-01", "2025-02-03", "2200-01-01", "9999-12-31"]

_HYPOTHESIS_CACHE = Path(__file__).parents[2] / ".hypothesis"
# By default, the garbage collector takes a good part of the run.
_SCHEMATHESIS = (
    "import gc; gc.set_threshold(100_000); from schemathesis.cli import schemathesis; schemathesis()"
)


def fuzz(schema_url, folder, known, tries, *words):
    """Fail on what the checks find. `known` has real values by parameter, to get past the first refusal."""
    tables = [
        f"[dictionaries.known{number}]\nvalues = {json.dumps(values)}\n"
        f'[parameters."{name}"]\ndictionary = "known{number}"\nprobability = 0.8\n'
        for number, (name, values) in enumerate(known.items())
    ]
    (folder / "schemathesis.toml").write_text("".join(tables))
    long = os.environ.get("TOCSIN_FUZZ")
    effort = ["-n", long] if long else ["-n", tries, "--phases", "fuzzing", "--seed", 1, "--no-shrink"]
    command = [
        *(sys.executable, "-c", _SCHEMATHESIS),
        *("run", schema_url, "--generation-database", "none", "--suppress-health-check", "all"),
        *("--max-redirects", 0, "--request-timeout", 60, "--no-color", *effort, *words),
    ]
    # Hypothesis takes seconds to build its tables of Unicode, so it shares those of the other tests.
    env = environment({"NO_PROXY": "*", "HYPOTHESIS_STORAGE_DIRECTORY": str(_HYPOTHESIS_CACHE)})
    done = subprocess.run(map(str, command), cwd=folder, capture_output=True, text=True, env=env)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
