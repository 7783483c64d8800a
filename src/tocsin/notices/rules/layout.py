"""The form of a notice's text: its markup, and its sentences with their lines and paragraphs."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from itertools import pairwise

from msgspec import Struct

from tocsin.formats.text import compose_accents
from tocsin.language.phrases import letters
from tocsin.notices.rules.words import NoticeWords

LIST_ITEM = re.compile(r"\s*(?:[-\u2013\u2014•*·▪●]\s*|(?P<number>\d{1,2})[.)]\s+(?=\D))")
_LINE = re.compile(r"\S[^\n]*")
_STOP = re.compile(r"[.!?][\"\u201d\u201c)]? +(?=[\"„\u201c(]?(\w+))")
_LAST_WORD = re.compile(r"[^\W\d]*$")
_OPENING_WORD = re.compile(r"(?:\A|\n|: )[^\W\d]+$")
_LONGEST_HEADING = 90
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b-\u200f\u2060\ufeff\ud800-\udfff]")
_SPACES = re.compile(r"[^\S\n\t]{2,}|[^\S\n\t ]")
_LINK = re.compile(
    r"!?\[(?P<words>[^\[\]\n]{0,300})\]\([^()\s]{0,2000}(?: \"[^\"\n]{0,200}\")?\)"
    r"|<?(?:https?://|www\.)[^\s<>]*[^\s<>.,;:!?)]>?"
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[^\W\d_])")
_MARKUP = re.compile(
    r"^#{1,6} +|^> ?|\*\*|__|`|(?<![\w*])\*(?=\w)|(?<=[\w.:])\*(?![\w*])|\\(?=[-.*_#()])", re.M
)
_RULE = re.compile(r"[-|:=_* ]+")
_WRAPPED = range(55, 101)  # characters in a line that was broken to fit a page
_LONGEST_LINK_INTRODUCTION = 160
_LONGEST_HEADER = 300  # of a table; it is repeated in each row


class Sentence(Struct, frozen=True):
    """A sentence's span, and the numbers of the line, paragraph and passage that it stands in."""

    start: int
    end: int
    line: int
    paragraph: int
    passage: int  # a paragraph, or a line that ends in a colon with all that it introduces
    is_item: bool  # of a list
    is_heading: bool  # it introduces the lines below


class Layout:
    """The sentences of a text. No sentence begins at an offset in `false_starts`."""

    def __init__(self, text: str, language: NoticeWords, false_starts: Container[int] = ()) -> None:
        self.sentences = list(_sentences(text, language, false_starts))
        self.starts = [sentence.start for sentence in self.sentences]

    def index(self, offset: int) -> int:
        """Return the number of the sentence that holds a character."""
        return max(0, bisect_right(self.starts, offset) - 1)

    def same_line(self, one: int, other: int) -> bool:
        """Return whether a sentence is on the same line as another, which need not exist."""
        return 0 <= other < len(self.sentences) and self.sentences[one].line == self.sentences[other].line


def tidy_markdown(text: str, language: NoticeWords) -> tuple[str, bool]:
    """Return a document as tidy markdown without links, and whether it had any."""
    text = _INVISIBLE.sub("", compose_accents(text)).replace("\r\n", "\n").replace("\r", "\n")
    lines = [line.strip() for line in _SPACES.sub(" ", text).split("\n")]
    has_links = ("](" in text or "://" in text or "www." in text) and bool(_LINK.search(text))
    if has_links:
        lines = _without_links(lines, language)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(_unwrap_lines(lines, language))).strip(), has_links


def plain_text(markdown: str) -> str:
    """Return markdown without its markup, and with one line for each row of a table."""
    text = _MARKUP.sub("", markdown)
    return "\n".join(_flatten_tables(text.split("\n"))) if "|" in text or "\t" in text else text


def _sentences(text: str, language: NoticeWords, false_starts: Container[int]) -> Iterator[Sentence]:
    paragraph = passage = reached = 0
    is_introduced = was_item = False
    for number, line in enumerate(_LINE.finditer(text)):
        start, end = line.span()
        is_apart = text.count("\n", reached, start) > 1
        item, last = LIST_ITEM.match(text, start, end), line[0].rstrip()[-1]
        is_prose = is_apart and last == "." and end - start > _LONGEST_HEADING
        is_introduced &= bool(item) or not (was_item or is_prose)
        paragraph += is_apart
        passage += last == ":" or (is_apart and not is_introduced)
        is_introduced |= last == ":"
        reached, was_item = end, bool(item)
        for stop in _STOP.finditer(text, item.end() if item else start, end):
            if stop.end() not in false_starts and _ends_sentence(text, stop, language):
                yield Sentence(start, stop.end(), number, paragraph, passage, bool(item), False)
                start = stop.end()
        is_heading = last == ":" or (not item and last not in ".;," and len(line[0]) <= _LONGEST_HEADING)
        yield Sentence(start, end, number, paragraph, passage, bool(item), is_heading)


def _ends_sentence(text: str, stop: re.Match[str], language: NoticeWords) -> bool:
    if stop[0][0] != ".":
        return True
    following, calendar_words = stop[1], language.time.calendar_words
    before = text[max(0, stop.start() - 12) : stop.start()]
    word = last[0] if (last := _LAST_WORD.search(before)) else ""
    is_day_or_month, is_whole_word = word.lower() in calendar_words, len(word) > 4
    is_in_date = text[stop.start() - 1].isdigit() or (is_day_or_month and _OPENING_WORD.search(before))
    if is_in_date and following.lower() in language.time.months:
        return False  # "12. March", or "Monday. Oct. 31" at the start of a line or after a label
    if word.lower() in language.titles or (len(word) == 1 and word.isupper() and before[-2:-1] != "."):
        return False
    if word.lower() in language.abbreviations or is_day_or_month:
        if following[0].isdigit():  # "5 p.m. 4th Avenue" but "5 p.m. 4 March" and "Mar. 4th"
            return is_whole_word or not (following.isdigit() or is_day_or_month)
        return following[0].isupper() and (is_whole_word or following.lower() not in calendar_words)
    return is_whole_word or not following[0].islower()


def _without_links(lines: list[str], language: NoticeWords) -> list[str]:
    def only_introduces(words: str) -> bool:
        is_short = len(words) < _LONGEST_LINK_INTRODUCTION and not any(map(str.isdigit, words))
        return not any(map(str.isalnum, words)) or (is_short and bool(language.find("links", letters(words))))

    kept: list[str] = []
    for line in lines:
        if not _LINK.search(line):
            kept.append(line)
            continue
        sentences = []
        for sentence in _SENTENCE_END.split(line):
            bare = _LINK.sub("", sentence)
            if bare == sentence or not only_introduces(bare):
                sentences.append(_LINK.sub(r"\g<words>", sentence).replace("()", "").strip())
        if sentences:
            kept.append(" ".join(sentences))
            continue
        above = len(kept) - 1 - (kept[-1:] == [""])
        if above >= 0 and kept[above].endswith(":"):
            *others, last = _SENTENCE_END.split(kept[above])
            kept[above] = " ".join(others) if only_introduces(last) else kept[above]
    return kept


def _unwrap_lines(lines: list[str], language: NoticeWords) -> Iterator[str]:
    """Join the lines of a sentence that a page's width broke."""
    joined: list[str] = []
    for line in lines:
        last = joined[-1] if joined else ""
        is_cut = len(last) in _WRAPPED and line and last[-1] not in ".:;!?|" and not LIST_ITEM.match(line)
        is_labelled = ": " in line[:20] or "|" in line
        is_mid_sentence = line[:1].islower() or last.rpartition(" ")[2] in language.small_words
        if is_cut and not is_labelled and not last.startswith("#") and (is_mid_sentence or len(joined) > 1):
            joined.append(line)
        else:
            if joined:
                yield " ".join(joined)
            joined = [line]
    yield " ".join(joined)


def _flatten_tables(lines: list[str]) -> Iterator[str]:
    """Write each row of a table as one line, with the header's names before its cells."""
    header: list[str] = []
    for line, (cells, below) in zip(lines, pairwise(map(_cells, [*lines, ""])), strict=True):
        may_be_header = len(line) <= _LONGEST_HEADER and not any(map(str.isdigit, line))
        if len(cells) < 2:
            header = []
            yield line
        elif _RULE.fullmatch(line):
            continue
        elif len(cells) == len(header):
            named = zip(header, cells, strict=True)
            yield "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)
        elif may_be_header and len(cells) == len(below) > 2:
            header = cells
        elif len(cells) == 2 and not any(map(str.isdigit, cells[0])) and len(cells[0].split()) < 3:
            yield f"{cells[0].rstrip(':')}: {cells[1]}"
        else:
            yield "; ".join(filter(None, cells))


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"[|\t]", line.strip("|"))]
