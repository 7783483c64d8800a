"""Recognises a document that has moved, which would otherwise be one removal and one addition."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise, product

MIN_SIMILARITY = 0.75
MIN_SIMILARITY_UNDER_ONE_NAME = 0.5
MAX_PAIRS = 100_000  # beyond this, an edited file is recognised only if it kept its name

# Chinese and Japanese have no spaces, so there each character is a word.
WORDS = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


def exact_moves(left: Mapping[str, str], arrived: Mapping[str, str]) -> dict[str, str]:
    """Return the old path of each new one, given content hashes by path. Among copies, the name decides."""
    moves: dict[str, str] = {}
    for name in (_file_name, lambda _: ""):
        waiting = defaultdict(list)
        for path in sorted(left.keys() - moves.values()):
            waiting[left[path], name(path)].append(path)
        for path, digest in arrived.items():
            if path not in moves and (candidates := waiting[digest, name(path)]):
                moves[path] = candidates.pop()
    return moves


def edited_moves(left: Mapping[str, str], arrived: Mapping[str, str]) -> dict[str, str]:
    """Return the old path of each new one, given texts by path. The most similar are paired first."""
    before, after = ({path: _word_pairs(text) for path, text in side.items()} for side in (left, arrived))
    alike = []
    for old, new in _candidate_pairs(
        left, arrived, _file_name if len(left) * len(arrived) > MAX_PAIRS else lambda _: ""
    ):
        share = 2 * len(before[old] & after[new]) / (len(before[old]) + len(after[new]) or 1)
        if share >= (MIN_SIMILARITY_UNDER_ONE_NAME if _file_name(old) == _file_name(new) else MIN_SIMILARITY):
            alike.append((_file_name(old) == _file_name(new), share, old, new))
    moves: dict[str, str] = {}
    for *_, old, new in sorted(alike, reverse=True):
        if new not in moves and old in before:
            del before[old]
            moves[new] = old
    return moves


def _candidate_pairs(
    left: Mapping[str, str], arrived: Mapping[str, str], group: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((left, arrived)):
        for path in paths:
            groups[group(path)][side].append(path)
    for olds, news in groups.values():
        if len(olds) * len(news) <= MAX_PAIRS:
            yield from product(olds, news)


def _word_pairs(text: str) -> set[int]:
    return set(map(hash, pairwise(WORDS.findall(text))))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
