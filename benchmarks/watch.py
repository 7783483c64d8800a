"""A repository of 10,000 write-ups, watched against a catalog of 10,000 programs."""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import at_most, finish
from tests.support.repository import Repository
from tocsin.app.watch import Monitor
from tocsin.watch.catalog import loader
from tocsin.watch.catalog.matcher import Matcher

SCHOOLS = 500
DEGREES = ("MS", "PhD")
SUBJECTS = (
    *("Computer Science", "Data Science", "Robotics", "Statistics", "Finance"),
    *("Physics", "Chemistry", "Economics", "Architecture", "Linguistics"),
)
WORDS_IN_A_DOCUMENT = 500


def word(chance: random.Random, syllables: int) -> str:
    return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(syllables))


def write(folder: Path) -> Repository:
    chance = random.Random(1)
    schools = [f"{word(chance, 4).title()} University" for _ in range(SCHOOLS)]
    words = [word(chance, 3) for _ in range(5000)]
    programs = [
        (f"{degree} in {subject}", school) for school in schools for subject in SUBJECTS for degree in DEGREES
    ]
    (folder / "catalog.csv").write_text("\n".join(map(",".join, [("name", "university"), *programs])))
    repository = Repository(folder / "repository")
    texts = {" ".join(title): " ".join(chance.choices(words, k=WORDS_IN_A_DOCUMENT)) for title in programs}
    repository.commit({f"docs/{title}.md": f"# {title}\n\n{text}" for title, text in texts.items()})
    return repository


def seconds_to_run(monitor: Monitor, changes: int) -> float:
    start = time.perf_counter()
    run = monitor.run()
    if run.errors or run.events_created != changes:
        sys.exit(f"expected {changes} changes: {run}")
    return time.perf_counter() - start


def seconds_to_match(matcher: Matcher, rows: list[dict[str, str]]) -> float:
    start = time.process_time()
    for row in rows:
        matcher.match(row["source_path"], row["title"], row["text_preview"])
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Monitor(Path(scratch, "data")) as monitor:
        repository, catalog = write(Path(scratch)), f"{scratch}/catalog.csv"
        monitor.add({"name": "docs", "url": str(repository.folder)})
        monitor.set_catalog(catalog)
        first = seconds_to_run(monitor, len(repository.files))
        again = statistics.median(seconds_to_run(monitor, 0) for _ in range(5))
        repository.commit({next(iter(repository.files)): "# Rewritten"})
        edited = seconds_to_run(monitor, 1)
        rows = monitor.documents()
        matched = sum(row["status"] == "high_confidence" for row in rows)
        print(f"{matched:,} of {len(rows):,} documents matched; a scan after one edit took {edited:.2f} s")
        matcher = Matcher(loader.load(catalog))
        seconds_to_match(matcher, rows[:1])  # builds the index
        tenth = statistics.median(seconds_to_match(matcher, rows[start::10]) for start in range(5))
        whole = seconds_to_match(matcher, rows)
    finish(
        [
            at_most(
                "Unchanged rescan, % of the first scan",
                f"{again:.2f} s / {first:.2f} s",
                100 * again / first,
                5,
            ),
            at_most(
                "Matching time at ten times the documents",
                f"{whole:.2f} s / {tenth:.2f} s",
                whole / tenth,
                12,
            ),
        ]
    )


if __name__ == "__main__":
    main()
