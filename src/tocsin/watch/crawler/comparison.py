"""Compares the pages that one run has fetched with what is stored, and with each other."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from msgspec.structs import replace

from tocsin.formats import html
from tocsin.watch.crawler import edits
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.edits import Edit, Fingerprint, text_digest
from tocsin.watch.listing import Entry, Failed, Fetched, Held, Known, Moved, Unchanged

_MAX_SIMILAR = 20  # how many pages one page is compared with
_CAUSES = "as behind a maintenance text, a challenge or a sign-in wall"
REPLACED = f"its page no longer holds it, {_CAUSES}"


@dataclass
class FetchedPage:
    """A page, or a feed's entry, as it is now, with the fingerprint that is stored for it."""

    path: str
    link: Link
    page: html.Page
    of_reply: Fingerprint  # what is known from fetching the page, before its content is looked at
    old: Fingerprint
    is_selected: bool = False  # the operator's selector chose its text
    site_footer: frozenset[str] = frozenset()  # lines of its text
    origin: str = ""  # its path until now, if it moved

    @property
    def old_path(self) -> str:
        return self.origin or self.path

    @property
    def text(self) -> str:
        return self.page.article.text

    @property
    def text_above_footer(self) -> str:
        return edits.without_lines(self.text, self.site_footer) if self.site_footer else self.text

    @property
    def title(self) -> str:
        first_words = " ".join(self.text.partition("\n")[0].split()[:12])
        return self.page.article.title or self.link.title or first_words

    @property
    def published(self) -> str:
        return self.link.published or self.page.article.published

    @cached_property
    def similarity_key(self) -> str:
        """A digest that the pages behind one wall share, whatever their titles and request numbers."""
        beginning = edits.without_lines(self.text, [self.title])[: edits.SHORT]
        return text_digest(re.sub(r"\S*[\d/]\S*", "", beginning))

    @cached_property
    def new(self) -> Fingerprint:
        return replace(
            self.of_reply,
            words=text_digest(self.text),
            banners=text_digest("\n".join(self.page.banners)) if self.page.banners else "",
            labels=self.link.labels,
            layout=self.page.layout,
            obstacles=self.page.has_obstacle + self.page.is_unindexed,
            site_lines=self.old.site_lines[: edits.MAX_SITE_LINES],
            site_lines_shown=self.old.with_site_lines((), self.text).site_lines_shown,
            confirmed=self.old.confirmed,
        )

    def as_entry(self, text: str, kept: Fingerprint) -> Fetched:
        labels = self.link.url, self.title, self.published
        return Fetched(self.path, text, *labels, kept.version, origin=self.origin)


class Comparison:
    """Decides for each fetched page whether it is new, edited, unchanged, moved or behind a wall.

    `pages_read` counts the stored pages that answered.
    """

    def __init__(
        self, known: Known, pages: Sequence[FetchedPage], pages_read: int, list_lines: set[str], now: int
    ) -> None:
        self._known, self._list_lines, self._now = known, list_lines, now
        self._stored = cache(known.stored)
        self._summarise = partial(known.summary, published=now) if known.summarise else None
        self._edits = {fetched.path: edit for fetched in pages if (edit := self._edit(fetched))}
        self._similar = defaultdict[str, list[FetchedPage]](list)
        for fetched in pages:
            if len(similar := self._similar[fetched.similarity_key]) < _MAX_SIMILAR:
                similar.append(fetched)
        changed = Counter(line for edit in self._edits.values() for line in {*edit.removed, *edit.added})
        # Lines that changed on most pages. Without a city to judge them by, two pages are too few.
        self._shared = {
            line
            for line, count in changed.items()
            if count > pages_read / 2 and count >= (2 if known.summarise or line in list_lines else 3)
        }

    def entry(self, fetched: FetchedPage) -> Entry:
        """Return the listing's entry for one of the fetched pages."""
        old, new = fetched.old, fetched.new
        if not self._known.has_content(fetched.old_path):
            if self._is_wall(fetched):
                error = f"the page holds no document, {_CAUSES}; if it does, choose its text with a selector"
                return Failed(fetched.path, error, fetched.link.url)
            new = new.with_site_lines(fetched.site_footer, fetched.text)
            return fetched.as_entry(self._with_status(fetched, fetched.text_above_footer), new)
        if not (edit := self._edits.get(fetched.path)):
            return self._as_unchanged(fetched, new)
        signs = self._signs(fetched)
        if signs.has_new_layout and self._is_same_notice(edit, signs):
            return self._as_unchanged(fetched, new.with_site_lines(edit.removed + edit.added, fetched.text))
        if new.words != old.confirmed and edits.is_replaced(edit, signs, self._summarise):
            replacement = fetched.as_entry(edit.new, replace(new, confirmed=new.words))
            if self._is_cleared_after_its_end(fetched, edit, signs):
                return replacement
            return Held(fetched.old_path, REPLACED, replacement, is_fault=True)
        site = self._site_lines(fetched, edit, signs) | fetched.site_footer
        new = new.with_site_lines(site, fetched.text)
        edit = edit.without(site)
        is_only_rearranged = (signs.has_new_layout or bool(site)) and not edit.removed and not edit.added
        if is_only_rearranged or text_digest(edit.old) == text_digest(edit.new):
            return self._as_unchanged(fetched, new)
        return fetched.as_entry(edit.new, new)

    def _edit(self, fetched: FetchedPage) -> Edit | None:
        """Compare a page with its stored text, both without the lines that are known to be the site's."""
        old, new = fetched.old, fetched.new
        has_same_labels = not self._summarise or (old.banners, old.labels) == (new.banners, new.labels)
        if not self._known.has_content(fetched.old_path) or (old.words == new.words and has_same_labels):
            return None
        stored = self._stored(fetched.old_path)
        before, after = map(old.without_site_lines, (stored.text if stored else "", fetched.text))
        return Edit.between(before, self._with_status(fetched, after))

    def _with_status(self, fetched: FetchedPage, text: str) -> str:
        """Put a banner or a link's text that gives the notice's status above the notice."""
        if not self._summarise:
            return text
        # A banner that the list has too is the site's, and stays so for as long as it is up.
        banners = [line for line in fetched.page.banners if line not in self._list_lines]
        if fetched.old.banners == fetched.new.banners:
            stored = self._stored(fetched.old_path)
            banners = [line for line in banners if stored and line in stored.text]
        line = edits.status_line([*fetched.link.labels, *banners], text, self._summarise)
        return f"{line}\n\n{text}" if line else text

    def _site_lines(self, fetched: FetchedPage, edit: Edit, signs: edits.PageSigns) -> set[str]:
        """Return the changed lines that are the site's, such as a new layout's or those of most pages."""
        stored = self._stored(fetched.old_path)
        if not stored or not stored.is_whole or not fetched.new.is_page:
            return set()
        is_dated = partial(self._known.is_dated, now=self._now)
        shared = self._shared.intersection(edit.removed + edit.added)
        likely = set(shared) if shared & self._list_lines else set()
        of_layout = edits.layout_lines(edit, self._summarise) if signs.has_new_layout else set()
        likely |= {line for line in sorted(of_layout)[: edits.MAX_LINES] if not is_dated(line)}
        footer = edits.footer_lines(edit, fetched.page.footer_lines) if self._summarise else set()
        if not any(map(is_dated, footer.intersection(edit.removed))):  # office hours name no day
            likely |= footer
        suspects = shared | of_layout
        if self._summarise:  # lines that were reworded outside the element that holds the notice
            suspects |= {line for pair in edit.modified() if pair[1] in fetched.page.margins for line in pair}
        if fetched.new.site_lines_shown < fetched.old.site_lines_shown:
            # These have taken the place of one of the site's lines.
            likely |= {
                line for line in edit.added if line in fetched.page.footer_lines and not is_dated(line)
            }
            suspects |= set(edit.added).intersection(fetched.page.margins)
        titles = {signs.title, signs.old_title} if signs.title != signs.old_title else set()
        site = edits.site_lines(edit, likely - titles, self._summarise, is_likely=True)
        suspects -= site | titles
        return site | edits.site_lines(edit.without(site), suspects, self._summarise, is_likely=False)

    def _signs(self, fetched: FetchedPage) -> edits.PageSigns:
        old, new = fetched.old, fetched.new
        title, old_title = fetched.page.article.title, self._known.documents[fetched.old_path].title
        similar = self._similar[fetched.similarity_key]
        similar = [each for each in similar if each.path in self._edits and each.old.words != old.words]
        return edits.PageSigns(
            old_title if old.heading != text_digest("") else "",
            title,
            is_blocked=new.obstacles > old.obstacles,
            is_redirected=new.is_redirected and not old.is_redirected,
            has_similar_page=bool(similar),
            has_identical_page=any(each.text == fetched.text for each in similar),
            has_new_layout=bool(old.layout) and old.layout != new.layout,
            is_titled_as_listed=_is_titled_as_listed(title, fetched.link),
            was_titled_as_listed=_is_titled_as_listed(old_title, fetched.link),
        )

    def _is_wall(self, fetched: FetchedPage) -> bool:
        """Tell whether a page that is read for the first time shows a wall."""
        text, title = fetched.text, fetched.link.title
        if not fetched.new.is_page or fetched.is_selected or len(text) >= edits.SHORT:
            return False
        body = edits.without_lines(text, [fetched.page.article.title]) or text
        is_suspect = edits.is_loading_text(body)
        if not title or edits.share_kept(title, text) < edits.REWRITTEN:  # it is not what its link promised
            similar = self._similar[fetched.similarity_key]
            is_suspect = (
                is_suspect
                or (fetched.page.has_obstacle and len(body) < edits.SHORT / 3)
                or any(each.link.title != title and each.title == fetched.title for each in similar)
                or bool(self._known.summary(title, self._now).places)
            )
        return is_suspect and not self._known.summary(text, self._now).places

    def _is_same_notice(self, edit: Edit, signs: edits.PageSigns) -> bool:
        """Tell whether a new layout holds the same notice. A front page that merely quotes it does not."""
        if not self._summarise or signs.has_identical_page or signs.is_blocked:
            return False
        is_small = len(edit.removed) + len(edit.added) <= edits.MAX_LINES
        return is_small and not edit.modified() and edits.is_same_notice(edit, self._summarise)

    def _is_cleared_after_its_end(self, fetched: FetchedPage, edit: Edit, signs: edits.PageSigns) -> bool:
        """Tell whether a notice that is over has given way to a text such as "No works are planned"."""
        is_wall = signs.is_blocked or signs.is_redirected or signs.has_new_layout or signs.has_similar_page
        is_same_page = signs.title == signs.old_title and not edits.is_loading_text("\n".join(edit.added))
        return is_same_page and not is_wall and self._known.is_over(fetched.old_path)

    def _as_unchanged(self, fetched: FetchedPage, fingerprint: Fingerprint) -> Unchanged | Moved:
        origin = fetched.old_path
        if origin == fetched.path and self._known.documents[origin].url == fetched.link.url:
            return Unchanged(fetched.path, fingerprint.version)
        return Moved(fetched.path, origin, fetched.link.url, fingerprint.version)


def _is_titled_as_listed(title: str, link: Link) -> bool:
    return bool(title and link.title) and edits.share_kept(title, link.title) >= 0.5
