"""Two texts compared for a person: the changed words marked, and what stayed the same folded away."""

import difflib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec
from rapidfuzz.distance import Indel, Levenshtein

from tocsin._core.sqlite import Database
from tocsin.watch.fetcher import Fetcher
from tocsin.watch.store import documents, sources
from tocsin.watch.store.views import Row

CONTEXT = 2  # lines on each side of a change
MAX_PAIRS = 10**8  # of lines or words; the best alignment takes a bit of memory for each
LEAST_LIKENESS = 0.4  # below it a passage was rewritten, and marks would only scatter

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"\n|[^\S\n]*(?:[^\W\u3040-\u9fff]+|\S)")

Kind = Literal["same", "folded", "removed", "added"]
Piece = tuple[str, bool]  # words, and whether they are marked


class Block(NamedTuple):
    kind: Kind
    lines: Sequence[Sequence[Piece]]


def compare(before: str, after: str) -> list[Block]:
    """Blank lines are left out. Empty if nothing else differs."""
    old, new = ([line for line in text.splitlines() if line.strip()] for text in (before, after))
    if old == new:
        return []
    blocks: list[Block] = []
    steps = (Indel if len(old) * len(new) <= MAX_PAIRS else Levenshtein).opcodes(old, new)
    for is_same, group in groupby(steps, lambda step: step.tag == "equal"):
        run = list(group)
        start, end, new_end = run[0].src_start, run[-1].src_end, run[-1].dest_end
        if is_same:
            is_last = (end, new_end) == (len(old), len(new))
            blocks += _folded(old[start:end], CONTEXT if blocks else 0, 0 if is_last else CONTEXT)
        else:
            blocks += _marked(old[start:end], new[run[0].dest_start : new_end])
    return [block for block in blocks if block.lines]


def clip(blocks: Sequence[Block], most: int) -> tuple[list[Block], int]:
    """The blocks up to `most` lines, and the number of changed lines beyond. A fold counts as one line."""
    kept, left_out = [], 0
    for kind, lines in blocks:
        shown = lines if kind == "folded" and most else lines[:most]
        most -= min(len(shown), 1) if kind == "folded" else len(shown)
        left_out += (len(lines) - len(shown)) * (kind in ("removed", "added"))
        kept.append(Block(kind, shown))
    return [block for block in kept if block.lines], left_out


def _folded(lines: list[str], head: int, tail: int) -> list[Block]:
    end = len(lines) - tail
    if end - head < 2:
        return [_plain("same", lines)]
    return [_plain("same", lines[:head]), _plain("folded", lines[head:end]), _plain("same", lines[end:])]


def _marked(old: list[str], new: list[str]) -> list[Block]:
    went, came = (_WORD.findall("\n".join(lines)) if old and new else [] for lines in (old, new))
    if 0 < len(went) * len(came) <= MAX_PAIRS and Indel.normalized_similarity(went, came) >= LEAST_LIKENESS:
        edits = Indel.editops(went, came)
        gone = {edit.src_pos for edit in edits if edit.tag == "delete"}
        arrived = {edit.dest_pos for edit in edits if edit.tag == "insert"}
        return [Block("removed", [*_lines(went, gone)]), Block("added", [*_lines(came, arrived)])]
    return [_plain("removed", old), _plain("added", new)]


def _lines(words: list[str], marked: set[int]) -> Iterator[list[Piece]]:
    for is_break, line in groupby(enumerate(words), lambda each: each[1] == "\n"):
        if not is_break:
            runs = groupby(line, lambda each: each[0] in marked)
            yield [("".join(word for _, word in run), is_marked) for is_marked, run in runs]


def _plain(kind: Kind, lines: list[str]) -> Block:
    return Block(kind, [[(line, False)] for line in lines])


# JOINED: A change as lines that went and lines that came.


def sides(database: Database, fetcher: Fetcher, change: Row) -> tuple[str, str] | None:
    """The text before and after. None if one of them was not kept."""
    if change["current_value_json"]:
        return _indented(change["previous_value_json"]), _indented(change["current_value_json"])
    if (id := change["source_document_id"]) is None:
        return None
    hashes = None if change["event_type"] == "source_new" else change["previous_hash"], change["current_hash"]
    with database.reading() as db:
        source = sources.of_document(db, id)
        stored = [
            documents.get_revision(db, id, each) if each else (None, documents.Body("")) for each in hashes
        ]
    before, after = (
        body and f"{body.text}\n\n{_indented(body.extra)}".strip() for body in fetcher.bodies(source, stored)
    )
    return None if before is None or after is None else (before, after)


def unified(before: str, after: str) -> Iterator[str]:
    return difflib.unified_diff(before.splitlines(), after.splitlines(), "before", "after", lineterm="")


def _indented(json: str) -> str:
    return json and msgspec.json.format(json)
