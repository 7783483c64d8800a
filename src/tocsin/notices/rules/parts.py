"""The three ways in which a document is cut into parts: at its headings, by length and by disruption."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from itertools import pairwise

from msgspec import Struct

from tocsin.notices.rules import layout, relevance
from tocsin.notices.rules.analysis import Analysis
from tocsin.notices.rules.layout import LIST_ITEM
from tocsin.notices.rules.scan import EVENTS, UTILITIES, WORKS

MAX_PART = 30_000  # characters
MAX_SECTIONS = 500

_LONGEST_SHARED_TEXT = 1000  # characters that are repeated in each part
_LONGEST_HEADING = 120  # characters
_BOLD, _PLAIN = 7, 8  # the levels below those of markdown
_BREAKS = ("\n\n", "\n", ". ", " ")  # where a long text is cut, the best first
_LINE = re.compile(r"^.+$", re.MULTILINE)


def cut_at_headings(markdown: str, analyse: Callable[[str], Analysis]) -> list[str]:
    """Return each notice of a page under the page's introduction. A page of one is left whole."""
    if len(markdown) > MAX_PART:
        return [markdown]
    headings = list(_headings(markdown))
    for level in sorted({level for level, _ in headings}):
        starts = [start for own, start in headings if own <= level]
        if 2 <= len(starts) <= MAX_SECTIONS and (found := _cut_sections(markdown, starts, analyse)):
            return found
    return [markdown]


def cut_to_length(markdown: str) -> Iterator[str]:
    """Yield pieces of at most `MAX_PART` characters, each under the document's first line."""
    if len(markdown) <= MAX_PART:
        yield markdown
        return
    title = markdown.partition("\n")[0]
    title = f"{title}\n\n" if len(title) <= _LONGEST_SHARED_TEXT else ""
    start = 0
    while start < len(markdown):
        end = limit = start + MAX_PART - len(title)
        if limit < len(markdown):
            ends = (markdown.rfind(mark, start + MAX_PART // 2, limit - 1) for mark in _BREAKS)
            end = next((found + 1 for found in ends if found >= 0), limit)
        yield (title if start else "") + markdown[start:end].strip()
        start = end


def cut_by_disruption(analysis: Analysis) -> list[str]:
    """Return each disruption's text with what all of them share, or nothing if there is only one."""
    if len(analysis.affected) < 2 or len(analysis.timings) < 2:
        return []
    blocks = _blocks(analysis)
    firsts = [block.first for before, block in pairwise(blocks) if _are_independent(before, block)]
    if not firsts:
        return []
    sentences, text = analysis.layout.sentences, analysis.text
    footer = _footer(analysis)
    bounds = [sentences[index].start for index in (blocks[0].first, *firsts)] + [footer]
    if bounds[0] + len(text) - footer > _LONGEST_SHARED_TEXT:
        return []
    head, foot = text[: bounds[0]], text[footer:]
    return [f"{head}{text[start:end].strip()}\n\n{foot}".strip() for start, end in pairwise(bounds)]


class _Block(Struct):
    """A run of sentences that begins with places, and may be a disruption of its own."""

    first: int
    is_announced: bool  # by a number, or by "separately"
    days: set[date] = set()
    topics: set[str] = set()
    streets: set[str] = set()


def _blocks(analysis: Analysis) -> list[_Block]:
    layout, sentences = analysis.layout, analysis.layout.sentences
    apart = analysis.signs.sentences("separately")
    days: dict[int, set[date]] = defaultdict(set)
    topics: dict[int, set[str]] = defaultdict(set)
    for timing in analysis.timings:
        if timing.is_dated:
            days[timing.sentence].update(period.start.date() for period in timing.periods)
    for cue in analysis.topics.all:
        topics[layout.index(cue.start)] |= cue.tags
    placed = defaultdict(set)
    for mention in analysis.affected:
        placed[mention.sentence].add(getattr(mention.place, "street", mention.place.label))
    blocks: list[_Block] = []
    opening, has_places, is_announced = 0, False, False
    for index, sentence in enumerate(sentences):
        before = sentences[index - 1]
        item = not layout.same_line(index, index - 1) and LIST_ITEM.match(analysis.text, sentence.start)
        announces = index in apart or bool(item and item["number"])
        has_topic = bool(topics[index]) and index in placed
        is_new_paragraph = before.paragraph != sentence.paragraph and not sentence.is_item
        if announces or is_new_paragraph or (has_topic and (has_places or sentence.is_item)):
            is_under_heading = before.is_heading and opening and not has_places
            if announces or sentence.is_item or not is_under_heading:
                opening = index
            has_places, is_announced = False, announces
        if index in placed and not has_places:
            blocks.append(_Block(opening, is_announced))
            has_places = True
    for block, end in zip(blocks, [*(block.first for block in blocks[1:]), len(sentences)], strict=True):
        for index in range(block.first, end):
            block.days |= days[index]
            block.topics |= topics[index]
            block.streets |= placed[index]
    return blocks


def _are_independent(first: _Block, second: _Block) -> bool:
    if not (first.days and second.days and first.topics and second.topics):
        return False
    supplies, others = (block.topics.intersection(UTILITIES) for block in (first, second))
    if second.is_announced or (supplies and others and supplies.isdisjoint(others)):
        return True
    causes = (WORKS, *EVENTS, *UTILITIES)
    own, other = (block.topics.intersection(causes) for block in (first, second))
    is_other_work = bool(supplies) != bool(others) or bool(own and other and own.isdisjoint(other))
    return is_other_work and first.days.isdisjoint(second.days) and first.streets.isdisjoint(second.streets)


def _footer(analysis: Analysis) -> int:
    """Return where the closing paragraphs begin that name no place or time, such as whom to call."""
    sentences = analysis.layout.sentences
    timed = (analysis.layout.index(timing.spans[-1][0]) for timing in analysis.timings)
    last = max(analysis.affected[-1].sentence, *timed)
    closing = (s.start for s in sentences[last:] if s.paragraph > sentences[last].paragraph)
    return next(closing, len(analysis.text))


def _headings(markdown: str) -> Iterator[tuple[int, int]]:
    """Yield each heading's level and offset. A short line that opens a paragraph has the lowest level."""
    for line in _LINE.finditer(markdown):
        words = line[0].strip("*_ ")
        is_apart = not line.start() or markdown[line.start() - 2] in "\n."
        is_bold = line[0].startswith(("**", "__")) and line[0].endswith(("**", "__"))
        is_short = 0 < len(words) <= _LONGEST_HEADING and words[-1] not in ".;,|"
        if marked := re.match(r"#{1,6}(?= )", line[0]):
            yield len(marked[0]), line.start()
        elif is_short and is_bold:
            yield _BOLD, line.start()
        elif is_short and is_apart and words[-1] != ":" and not LIST_ITEM.match(line[0]):
            yield _PLAIN, line.start()


def _cut_sections(markdown: str, starts: list[int], analyse: Callable[[str], Analysis]) -> list[str]:
    firsts: list[int] = []
    streets: set[str] = set()
    banner = None  # a heading with nothing under it, such as "Cancelled", belongs to the next
    for start, end in pairwise([*starts, len(markdown)]):
        section = analyse(layout.plain_text(markdown[start:end].strip()))
        own = {getattr(mention.place, "street", mention.place.label) for mention in section.affected}
        if _is_notice(section, is_first=not firsts) and not (section.updates.found and own <= streets):
            firsts.append(start if banner is None else banner)
            streets |= own
        is_banner = "\n" not in section.text and bool(section.updates.found and firsts) and not own
        banner = start if is_banner and len(section.text.split()) <= 2 else None
    if len(firsts) < 2 or firsts[0] > _LONGEST_SHARED_TEXT:
        return []
    introduction = markdown[: firsts[0]]
    shared = analyse(layout.plain_text(introduction))
    if shared.affected and (shared.effects or shared.timings):
        return []  # the headings are those of one notice's parts
    return [(introduction + markdown[start:end]).strip() for start, end in pairwise([*firsts, len(markdown)])]


def _is_notice(section: Analysis, is_first: bool) -> bool:
    """Return whether a section says what, where and when, under more than a "Phase 2" or a day."""
    heading, _, body = section.text.partition("\n")
    end, calendar_words = len(heading), section.language.time.calendar_words
    has_place = any(mention.start < end for mention in section.mentions)
    is_named = has_place or not calendar_words.issuperset(section.words(0, end))
    is_continuation = any(cue.start < end for cue in section.signs.tagged("continuation"))
    is_continuation |= any(stmt.start < end and stmt.follows_start_verb for stmt in section.statements)
    is_timed = any(t.is_dated or t.is_open for t in section.timings) or section.signs.tagged("hazard")
    if not (body.strip() and is_named and section.is_placed and (is_timed or section.updates.found)):
        return False
    return (is_first or not is_continuation) and relevance.is_relevant(section)
