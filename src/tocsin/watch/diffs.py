"""Compares two texts for a person: the changed words are marked, and long unchanged passages folded."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

CONTEXT = 2  # lines on each side of a change
MAX_PAIRS = 10**8  # of lines or words; the best alignment takes a bit of memory for each
MIN_SIMILARITY = 0.4  # below it a passage was rewritten, and marks would only clutter it

# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"\n|[^\S\n]*(?:[^\W\u3040-\u9fff]+|\S)")

Kind = Literal["same", "folded", "removed", "added"]
Piece = tuple[str, bool]  # words, and whether they are marked


class Block(NamedTuple):
    """Consecutive lines of one kind."""

    kind: Kind
    lines: Sequence[Sequence[Piece]]


def compare(before: str, after: str) -> list[Block]:
    """Return the blocks of a diff without its blank lines, or none if nothing else differs."""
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
    """Return the first `most` lines, with a fold counted as one, and the number of changed lines left out."""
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
    old_words, new_words = (_WORD.findall("\n".join(lines)) if old and new else [] for lines in (old, new))
    is_comparable = 0 < len(old_words) * len(new_words) <= MAX_PAIRS
    if not is_comparable or Indel.normalized_similarity(old_words, new_words) < MIN_SIMILARITY:
        return [_plain("removed", old), _plain("added", new)]
    edits = Indel.editops(old_words, new_words)
    deleted = {edit.src_pos for edit in edits if edit.tag == "delete"}
    inserted = {edit.dest_pos for edit in edits if edit.tag == "insert"}
    return [Block("removed", [*_lines(old_words, deleted)]), Block("added", [*_lines(new_words, inserted)])]


def _lines(words: list[str], marked: set[int]) -> Iterator[list[Piece]]:
    for is_break, line in groupby(enumerate(words), lambda each: each[1] == "\n"):
        if not is_break:
            runs = groupby(line, lambda each: each[0] in marked)
            yield [("".join(word for _, word in run), is_marked) for is_marked, run in runs]


def _plain(kind: Kind, lines: list[str]) -> Block:
    return Block(kind, [[(line, False)] for line in lines])
