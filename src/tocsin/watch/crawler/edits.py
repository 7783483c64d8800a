"""Tells whether a page has changed, and a publisher's edit from a wall or a change to the site around it.

No phrase is looked for, so the rules hold in any language. For a source with a city, `summarise` also
tells them which places and times a text names. For any other source it is None.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import time
from itertools import dropwhile, pairwise, product, takewhile
from typing import NamedTuple, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.http import Reply
from tocsin.formats import html
from tocsin.formats.text import drop_lines
from tocsin.watch.changes import WORDS
from tocsin.watch.document import digest
from tocsin.watch.listing import Known, NoticeSummary

REWRITTEN = 0.35  # a passage that keeps a smaller share of its word pairs is another passage
SHORT = 1000  # characters; an error page is shorter than this
MAX_LINES = 200  # more changed lines are not weighed one by one
MAX_SITE_LINES = 500

Summarise = Callable[[str], NoticeSummary]  # reads a text as a notice of the source's city

_NUMBERS = re.compile(r"\d+")
_LONGEST_LAYOUT_LINE = 120  # characters of a line that a new layout brings or drops
_LAYOUT = re.compile(r"(?m)^- |\||\s")
# What differs at every request: its age, its readers, and how long it took to make.
_COUNTERS = re.compile(
    r"(?im)\b(?:\d{1,3}|an?) (?:sec|second|min|minute|hour|day|week|month|year)s? ago\b"
    r"|\b(?:views|hits|прегледи|преглеждания|посещения|видяно|прочетено): ?\d[\d,]*|\b\d{1,9} views\b"
    r"|^page (?:generated|rendered|loaded) (?:in|at|on)\b.{0,40}$"
)


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """What is remembered about a fetched page. It is stored as JSON, as the document's `version`."""

    etag: str = ""
    modified: str = ""
    words: str = ""  # a digest that markup and whitespace do not alter
    heading: str = ""  # the same of a page's title
    is_page: bool = False  # read from its own address, not from a feed
    is_listed: bool = False
    is_missing: bool = False  # in the last run
    is_redirected: bool = False
    labels: tuple[str, ...] = ()  # what the list says of it
    banners: str = ""  # a digest of the lines above its heading
    layout: str = ""
    obstacles: int = 0  # signs of a wall that the page has even when it shows its content
    site_lines: tuple[str, ...] = ()  # the keys of the lines that have turned out to be the site's
    site_lines_shown: int = 0  # how many of them the page had
    confirmed: str = ""  # the digest of a replacement that the operator has accepted

    @property
    def conditions(self) -> dict[str, str]:
        """The headers that make a request conditional."""
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {name: value for name, value in headers.items() if value and value.isascii()}

    @property
    def version(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def parse(cls, version: str) -> Self:
        """Return the fingerprint in a stored version, or an empty one."""
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(version, type=cls)
        return cls()

    @classmethod
    def stored(cls, known: Known, path: str) -> Self:
        return cls.parse(known.documents[path].version) if path in known.documents else cls()

    @classmethod
    def of_reply(cls, reply: Reply) -> Self:
        """Return a fingerprint with a reply's validators."""
        modified = reply.headers.get("Last-Modified", "")
        if modified == reply.headers.get("Date"):  # the page may be saved again within this very second
            modified = ""
        return cls(reply.headers.get("ETag", ""), modified)

    def without_site_lines(self, text: str) -> str:
        """Return a text without the remembered site lines, unless nothing would be left."""
        keys = set(self.site_lines)
        return (drop_lines(text, lambda line: _line_key(line) in keys) or text) if keys else text

    def with_site_lines(self, lines: Collection[str], text: str) -> Self:
        """Remember that these lines are the site's too, and count how many of all those a text has."""
        keys = {*self.site_lines, *map(_line_key, lines)}
        shown = len(keys.intersection(map(_line_key, text.split("\n")))) if keys else 0
        return replace(self, site_lines=tuple(sorted(keys)), site_lines_shown=shown)


class Edit(NamedTuple):
    """A page's stored text and its new one, with the lines that only one of them has."""

    old: str
    new: str
    removed: list[str]
    added: list[str]

    @classmethod
    def between(cls, old: str, new: str) -> "Edit":
        return cls(old, new, _lines_not_in(old, new), _lines_not_in(new, old))

    def without(self, lines: Collection[str]) -> "Edit":
        return Edit.between(without_lines(self.old, lines), without_lines(self.new, lines))

    def modified(self) -> list[tuple[str, str]]:
        """Pair each line that was removed with any added one that resembles it."""
        if len(self.removed) + len(self.added) > MAX_LINES:
            return []
        pairs = product(self.removed, self.added)
        return [pair for pair in pairs if share_kept(*(_NUMBERS.sub("0", line) for line in pair)) >= 0.5]


class PageSigns(NamedTuple):
    """What is known about a changed page besides its text."""

    old_title: str
    title: str
    is_blocked: bool  # it has gained a password field, a challenge, a spinner or a `noindex`
    is_redirected: bool
    has_similar_page: bool  # another page, which used to differ, now says nearly the same
    has_identical_page: bool  # or the very same
    has_new_layout: bool
    is_titled_as_listed: bool
    was_titled_as_listed: bool  # the list's link still has the old title


def strip_layout(text: str) -> str:
    """Return the text without its whitespace, bullets and counters."""
    return _LAYOUT.sub("", _COUNTERS.sub("", text))


def text_digest(text: str) -> str:
    """Return a digest of a text that its markup, whitespace and counters do not alter."""
    return digest(strip_layout(text))[:24]


def share_kept(old: str, new: str) -> float:
    """Return the share of the old text's word pairs that the new one has."""
    before, after = _word_pairs(old), _word_pairs(new)
    return len(before & after) / len(before) if before else 1


def without_lines(text: str, lines: Collection[str]) -> str:
    return drop_lines(text, lambda line: line in lines)


def is_loading_text(text: str) -> bool:
    """Tell whether a text is a few words and an ellipsis, as "Loading..." is in any language."""
    return len(text) < 80 and text.endswith(("...", "\u2026"))


def is_replaced(edit: Edit, signs: PageSigns, summarise: Summarise | None) -> bool:
    """Tell whether something else, such as a maintenance text, has taken the place of the content."""
    removed = "\n".join(line for line in edit.removed if line != signs.old_title)
    if signs.has_identical_page and not (summarise and summarise(edit.new).statuses):
        return True
    if not edit.removed:
        return False
    if _is_cut_short(edit, summarise):
        return True
    if share_kept(removed or signs.old_title, edit.new) >= (0.8 if signs.is_blocked else REWRITTEN):
        return False
    if summarise and summarise(edit.old).places:
        return not _holds_a_notice(edit, signs, summarise)
    if summarise and summarise(edit.new).places and not signs.is_blocked:
        return False
    return _looks_replaced(edit, signs)


def site_lines(edit: Edit, suspects: set[str], summarise: Summarise | None, *, is_likely: bool) -> set[str]:
    """Return those of the suspected site lines without which the notice says the same.

    `is_likely` is for lines that came with a new layout, or are on the list page too. Those may name places
    and times of their own, such as the office's.
    """
    if not summarise or not suspects:
        return suspects

    def is_needless(lines: set[str]) -> bool:
        pairs = [(summarise(text), summarise(without_lines(text, lines))) for text in (edit.old, edit.new)]
        if not is_likely:
            return all(whole == rest for whole, rest in pairs)
        return all(_keeps_its_notice(whole, rest) for whole, rest in pairs)

    if is_needless(suspects):
        return suspects
    singly = {line for line in sorted(suspects)[:20] if is_needless({line})}
    return singly if is_needless(singly) else set()


def is_same_notice(edit: Edit, summarise: Summarise) -> bool:
    """Tell whether the lines that stayed hold the whole notice, and the added ones add nothing to it."""
    before, after, stayed = map(summarise, (edit.old, edit.new, without_lines(edit.new, edit.added)))
    if not stayed.places or not stayed.periods or before.statuses != after.statuses:
        return False
    return before.places == after.places and stayed.periods == after.periods == before.periods


def layout_lines(edit: Edit, summarise: Summarise | None) -> set[str]:
    """Return the lines that a new layout may have brought or dropped. One that was reworded is an edit."""
    if not summarise and share_kept(edit.old, edit.new) < 0.5:
        return set()
    reworded = {line for pair in edit.modified() for line in pair}
    changed = set(edit.removed + edit.added) - reworded
    return {line for line in changed if summarise or len(line) <= _LONGEST_LAYOUT_LINE}


def footer_lines(edit: Edit, footer: Collection[str]) -> set[str]:
    """Return the lines of a rewritten footer. One that is merely added may be the publisher's own update."""
    staying = set(edit.new.split("\n")).difference(footer, [""])
    last = set(takewhile(lambda line: line not in staying, reversed(edit.old.split("\n"))))
    added, removed = set(edit.added).intersection(footer), last.intersection(edit.removed)
    return added | removed if added and 0 < len(removed) <= len(added) + 1 else set()


def status_line(candidates: Iterable[str], text: str, summarise: Summarise) -> str:
    """Return the first banner or link text that calls the notice off, moves it or ends it."""
    for line in candidates:
        if summarise(line).is_update and summarise(f"{line}\n\n{text}").statuses - summarise(text).statuses:
            return line
    return ""


def site_footer(page: html.Page, list_lines: Collection[str], known: Known, now: int) -> frozenset[str]:
    """Return the lines of a footer that the markup does not name, to keep them out of the notice.

    It begins at the first element with a copyright sign, a line of the list page, or office hours. An element
    that names a day, gives a status or is a notice by itself is not part of it.
    """

    def has_office_hours(lines: list[str]) -> bool:
        if not (periods := known.summary("\n".join(lines), now).periods):
            return False
        rest = known.summary(without_lines(page.article.text, lines), now)
        if len(periods) == 1:  # these may be the notice's hours, unless it has its own
            return any(start.time() != time.min for start, _ in rest.periods)
        return bool(rest.periods) or not rest.places

    def is_site_part(lines: list[str]) -> bool:
        is_marked = any("\u00a9" in line or line in list_lines for line in lines)
        return (is_marked or has_office_hours(lines)) and not is_notice_part(lines)

    def is_notice_part(lines: list[str]) -> bool:
        summary = known.summary(text := "\n".join(lines), now)
        return bool(summary.places) or summary.is_update or known.is_dated(text, now)

    footer = dropwhile(lambda lines: not is_site_part(lines), page.footer)
    return frozenset(line for lines in footer if not is_notice_part(lines) for line in lines)


def _is_cut_short(edit: Edit, summarise: Summarise | None) -> bool:
    """Tell whether a line breaks off, as in a teaser or a cut reply, and the notice has lost its time."""
    if not summarise or len(edit.removed) > MAX_LINES:
        return False
    if not summarise(edit.old).periods or summarise(edit.new).periods:
        return False
    last = [line for line in edit.new.split("\n")[-5:] if len(line) >= 20]
    endings = [line.rstrip("\u2026").removesuffix("...") for line in last]
    is_cut = any(line.startswith(each) and each[-1:] != "." for line in edit.removed for each in endings)
    return is_cut and not summarise(edit.new).is_update


def _holds_a_notice(edit: Edit, signs: PageSigns, summarise: Summarise) -> bool:
    """Tell whether a page that held a notice, and was largely rewritten, still holds it or another one."""
    before, after = summarise(edit.old), summarise(edit.new)
    # The heading may be only a part of the page's title.
    headings = (line for line in edit.old.split("\n") if line and line in signs.old_title)
    rest = summarise(without_lines(edit.old, {*edit.removed, *headings}))
    if rest.places and (rest.periods or not before.periods):
        return True
    if signs.is_blocked:
        return False
    added, is_titled_alike = summarise("\n".join(edit.added)), signs.old_title == signs.title
    if (after.statuses - before.statuses) & {"cancelled", "postponed"}:
        # "Access denied. Your request was cancelled." is not about the notice.
        keeps_title = share_kept(signs.old_title, edit.new) >= 0.5
        is_about_it = not signs.title or keeps_title or summarise(signs.title).statuses
        return bool(is_about_it or signs.is_titled_as_listed) and not signs.is_redirected
    if signs.has_similar_page or (signs.is_redirected and not before.places & after.places):
        return False
    if added.places and (added.periods or not before.periods or is_titled_alike or signs.is_titled_as_listed):
        return True
    if not is_titled_alike:
        return False
    if added.is_update:  # unless the whole page would now be read as a vaguer notice
        return after.is_update or not after.places or bool(rest.places)
    removed = summarise("\n".join(edit.removed))
    if removed.places:
        return bool(rest.places and added.periods)
    # The place is in the title, or in a paragraph that has stayed.
    return bool(rest.places or added.periods) if removed.periods else not _looks_replaced(edit, signs)


def _looks_replaced(edit: Edit, signs: PageSigns) -> bool:
    """Tell a wall from a rewrite by the page's form alone, for a text that no city reads."""
    old, new = without_lines(edit.old, [signs.old_title]) or edit.old, without_lines(edit.new, [signs.title])
    is_loading = is_loading_text("\n".join(edit.added)) and len(edit.added) <= len(edit.removed)
    if signs.has_similar_page or (is_loading and share_kept(old, new) < 0.8):
        return True
    if share_kept(old, new) >= (0.8 if signs.is_blocked else REWRITTEN):
        return False
    if signs.is_blocked or signs.is_redirected:
        return len(new) < max(SHORT, len(old))
    is_retitled = signs.title != signs.old_title
    if is_retitled and signs.is_titled_as_listed:
        return False
    if is_retitled and (signs.was_titled_as_listed or signs.has_new_layout):
        return True
    if len(new) >= SHORT or (not is_retitled and _is_on_the_same_subject(edit.old, new)):
        return False
    had_numbers, has_numbers = (len(_NUMBERS.findall(text)) >= 2 for text in (old, new))
    is_another_page = is_retitled and not has_numbers
    return is_another_page or len(new) < len(old) / 2 or (had_numbers and not _NUMBERS.search(new))


def _is_on_the_same_subject(old: str, new: str) -> bool:
    """Tell whether a third of the new text's longer words were there before."""
    longer = {word for word in WORDS.findall(new.casefold()) if len(word) > 3}
    return 3 * len(longer.intersection(WORDS.findall(old.casefold()))) >= len(longer) > 0


def _keeps_its_notice(whole: NoticeSummary, rest: NoticeSummary) -> bool:
    has_as_much = bool(rest.places) >= bool(whole.places) and bool(rest.periods) >= bool(whole.periods)
    return has_as_much and (whole.statuses, whole.is_follow_up) == (rest.statuses, rest.is_follow_up)


def _lines_not_in(text: str, other: str) -> list[str]:
    """Return the lines that the other text lacks. One that markup has split or joined is not lacking."""
    lines, whole = set(map(strip_layout, other.split("\n"))), strip_layout(other)
    missing = [line for line in text.split("\n") if (key := strip_layout(line)) and key not in lines]
    if len(missing) > MAX_LINES:
        return missing
    return [line for line in missing if len(line) < 20 or strip_layout(line) not in whole]


def _word_pairs(text: str) -> set[tuple[str, str]]:
    words = WORDS.findall(text.casefold())
    return set(pairwise(words)) or {(word, "") for word in words}


def _line_key(line: str) -> str:
    return text_digest(line)[:10]
