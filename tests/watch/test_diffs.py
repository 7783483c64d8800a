import random

import pytest

from tocsin.watch import diffs
from tocsin.watch.diffs import clip, compare


def shown(blocks):
    return [
        (kind, "".join(f"[{words}]" if is_marked else words for words, is_marked in line))
        for kind, lines in blocks
        for line in lines
    ]


@pytest.mark.parametrize(
    ("before", "after", "removed", "added"),
    [
        (
            "Closed until Tuesday.",
            "Closed until Friday.",
            "Closed until[ Tuesday].",
            "Closed until[ Friday].",
        ),
        ("学费是五万元", "学费是六万元", "学费是[五]万元", "学费是[六]万元"),
        ("Nothing of this stays", "All is new here", "Nothing of this stays", "All is new here"),
    ],
)
def test_words_are_marked_unless_the_line_was_rewritten(before, after, removed, added):
    assert shown(compare(before, after)) == [("removed", removed), ("added", added)]


def test_context_is_folded_and_a_long_diff_is_clipped():
    blocks = compare("\n\n".join("abcdefghij"), "\n\n".join("abcdeXYZghij"))
    sizes = [("folded", 3), ("same", 2), ("removed", 1), ("added", 3), ("same", 2), ("folded", 2)]
    assert [(kind, len(lines)) for kind, lines in blocks] == sizes
    kept, left_out = clip(blocks, 5)
    assert (shown(kept)[-1], left_out) == (("added", "X"), 2)


@pytest.mark.parametrize("most_pairs", [diffs.MAX_PAIRS, 20])
def test_both_texts_can_be_read_from_the_comparison(monkeypatch, most_pairs):
    monkeypatch.setattr(diffs, "MAX_PAIRS", most_pairs)
    choose = random.Random(1).choices
    for _ in range(200):
        old, new = ([" ".join(choose(["a", "b.", "水"], k=2)) for _ in range(12)] for _ in range(2))
        blocks = compare("\n".join(old), "\n".join(new))
        for lines, other in ((old, "added"), (new, "removed")):
            own = [line for block in blocks if block.kind != other for line in block.lines]
            assert ["".join(words for words, _ in line) for line in own] == lines
