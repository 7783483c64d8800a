"""Compares the pages that one run has fetched with what is stored, and with each other."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.formats import html
from tocsin.watch.crawler import edits, fingerprints
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.edits import Edit
from tocsin.watch.crawler.fingerprints import Fingerprint, text_digest, with_site_lines
from tocsin.watch.listing import Entry, Failed, Fetched, Held, Known, Moved, Unchanged, is_dated

_MAX_SIMILAR = 20  # how many pages one page is compared with
_CAUSES = "as behind a maintenance text, a challenge or a sign-in wall"
REPLACED = f"its page no longer holds it, {_CAUSES}"


class FetchedPage(NamedTuple):
    """A page, or a feed's entry, as it is now."""

    path: str
    link: Link
    page: html.Page
    fingerprint: Fingerprint
    is_selected: bool = False  # the operator's selector chose its text
    site_footer: frozenset[str] = frozenset()  # lines of its text

    @property
    def text_above_footer(self) -> str:
        return edits.without_lines(self.text, self.site_footer) if self.site_footer else self.text

    @property
    def text(self) -> str:
        return self.page.article.text

    @property
    def title(self) -> str:
        return (
            self.page.article.title or self.link.title or " ".join(self.text.partition("\n")[0].split()[:12])
        )

    @property
    def published(self) -> str:
        return self.link.published or self.page.article.published


class Comparison:
    """Decides for each fetched page whether it is new, edited, unchanged, moved or behind a wall.

    `origins` has the old path of each page that moved, and `pages_read` counts the stored ones that answered.
    """

    def __init__(
        self,
        known: Known,
        fetched_pages: Sequence[FetchedPage],
        origins: Mapping[str, str],
        pages_read: int,
        list_lines: Collection[str],
        now: int,
    ) -> None:
        self._known, self._origins, self._list_lines = known, origins, set(list_lines)
        summarise, self._now = known.summarise, now
        self._summarise: edits.Summarise | None = (lambda text: summarise(text, now)) if summarise else None
        self._edits = {fetched.path: edit for fetched in fetched_pages if (edit := self._edit(fetched))}
        self._similar = defaultdict[str, list[FetchedPage]](list)
        for fetched in fetched_pages:
            similar = self._similar[edits.similarity_key(fetched.text, fetched.title)]
            if len(similar) < _MAX_SIMILAR:
                similar.append(fetched)
        changed = Counter(line for edit in self._edits.values() for line in {*edit.removed, *edit.added})
        # Lines that changed on most pages. Without a city to judge them by, two pages are too few.
        self._shared = {
            line
            for line, pages in changed.items()
            if pages > pages_read / 2 and pages >= (2 if summarise or line in self._list_lines else 3)
        }

    def entry(self, fetched: FetchedPage) -> Entry:
        """Return the listing's entry for one of the fetched pages."""
        old, new = self._old_fingerprint(fetched), self._new_fingerprint(fetched)
        if not self._is_stored(fetched):
            if self._is_wall(fetched):
                error = f"the page holds no document, {_CAUSES}; if it does, choose its text with a selector"
                return Failed(fetched.path, error, fetched.link.url)
            new = with_site_lines(new, fetched.site_footer, fetched.text)
            return self._as_fetched(fetched, self._with_status(fetched, fetched.text_above_footer), new)
        if not (edit := self._edits.get(fetched.path)):
            return self._as_unchanged(fetched, new)
        signs = self._signs(fetched, old)
        if signs.has_new_layout and self._is_same_notice(edit, signs):
            return self._as_unchanged(
                fetched, with_site_lines(new, [*edit.removed, *edit.added], fetched.text)
            )
        if new.words != old.confirmed and edits.is_replaced(edit, signs, self._summarise):
            replacement = self._as_fetched(fetched, edit.new, replace(new, confirmed=new.words))
            if self._is_cleared_after_its_end(fetched, edit, signs):
                return replacement
            return Held(self._old_path(fetched), REPLACED, replacement, is_fault=True)
        site = self._site_lines(fetched, edit, signs) | fetched.site_footer
        new = with_site_lines(new, site, fetched.text)
        edit = edit.without(site)
        is_only_rearranged = (signs.has_new_layout or bool(site)) and not edit.removed and not edit.added
        if is_only_rearranged or text_digest(edit.old) == text_digest(edit.new):
            return self._as_unchanged(fetched, new)
        return self._as_fetched(fetched, edit.new, new)

    def _edit(self, fetched: FetchedPage) -> Edit | None:
        """Compare a page with its stored text, both without the lines that are known to be the site's."""
        old, new = self._old_fingerprint(fetched), self._new_fingerprint(fetched)
        has_same_labels = not self._summarise or (old.banners, old.labels) == (new.banners, new.labels)
        if not self._is_stored(fetched) or (old.words == new.words and has_same_labels):
            return None
        stored = self._known.stored(self._old_path(fetched))
        before, after = (
            fingerprints.without_site_lines(text, old)
            for text in (stored.text if stored else "", fetched.text)
        )
        return Edit.between(before, self._with_status(fetched, after))

    def _with_status(self, fetched: FetchedPage, text: str) -> str:
        """Put a banner or a link's text that gives the notice's status above the notice."""
        if not self._summarise:
            return text
        # A banner that the list has too is the site's, and stays so for as long as it is up.
        banners = [line for line in fetched.page.banners if line not in self._list_lines]
        if self._old_fingerprint(fetched).banners == self._new_fingerprint(fetched).banners:
            stored = self._known.stored(self._old_path(fetched))
            banners = [line for line in banners if stored and line in stored.text]
        line = edits.status_line([*fetched.link.labels, *banners], text, self._summarise)
        return f"{line}\n\n{text}" if line else text

    def _site_lines(self, fetched: FetchedPage, edit: Edit, signs: edits.PageSigns) -> set[str]:
        """Return the changed lines that are the site's, such as a new layout's or those of most pages."""
        stored = self._known.stored(self._old_path(fetched))
        if not stored or not stored.is_whole or not fetched.fingerprint.is_page:
            return set()
        shared = self._shared.intersection(edit.removed + edit.added)
        likely = set(shared) if shared & self._list_lines else set()
        of_layout = edits.layout_lines(edit, self._summarise) if signs.has_new_layout else set()
        likely |= {line for line in sorted(of_layout)[: edits.MAX_LINES] if not self._is_dated(line)}
        footer = edits.footer_lines(edit, fetched.page.footer_lines) if self._summarise else set()
        if not any(map(self._is_dated, footer.intersection(edit.removed))):  # office hours name no day
            likely |= footer
        suspects = (
            shared
            | of_layout
            | (edits.margin_lines(edit, fetched.page.margins) if self._summarise else set())
        )
        if self._new_fingerprint(fetched).site_lines_shown < self._old_fingerprint(fetched).site_lines_shown:
            # These have taken the place of one of the site's lines.
            likely |= {
                line for line in fetched.page.footer_lines if line in edit.added and not self._is_dated(line)
            }
            suspects |= set(edit.added).intersection(fetched.page.margins)
        titles = {signs.title, signs.old_title} if signs.title != signs.old_title else set()
        site = edits.site_lines(edit, likely - titles, self._summarise, is_likely=True)
        rest = edits.site_lines(
            edit.without(site), suspects - site - titles, self._summarise, is_likely=False
        )
        return site | rest

    def _signs(self, fetched: FetchedPage, old: Fingerprint) -> edits.PageSigns:
        new, path = self._new_fingerprint(fetched), self._old_path(fetched)
        title, old_title = fetched.page.article.title, self._known.documents[path].title
        similar = self._similar[edits.similarity_key(fetched.text, fetched.title)]
        similar = [
            each
            for each in similar
            if each.path in self._edits and self._old_fingerprint(each).words != old.words
        ]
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

    def _is_dated(self, line: str) -> bool:
        return self._known.summarise is not None and is_dated(self._known.summarise, line, self._now)

    def _is_wall(self, fetched: FetchedPage) -> bool:
        """Tell whether a page that is read for the first time shows a wall."""
        text, title, summarise = fetched.text, fetched.link.title, self._summarise
        if not fetched.fingerprint.is_page or fetched.is_selected or len(text) >= edits.SHORT:
            return False
        body = edits.without_lines(text, [fetched.page.article.title]) or text
        is_suspect = edits.is_loading_text(body)
        if not title or edits.share_kept(title, text) < edits.REWRITTEN:  # it is not what its link promised
            similar = self._similar[edits.similarity_key(text, fetched.title)]
            is_suspect = (
                is_suspect
                or (fetched.page.has_obstacle and len(body) < edits.SHORT / 3)
                or any(each.link.title != title and each.title == fetched.title for each in similar)
                or bool(summarise and summarise(title).places)
            )
        return is_suspect and not (summarise and summarise(text).places)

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
        return is_same_page and not is_wall and self._known.is_over(self._old_path(fetched))

    def _old_path(self, fetched: FetchedPage) -> str:
        return self._origins.get(fetched.path, fetched.path)

    def _is_stored(self, fetched: FetchedPage) -> bool:
        seen = self._known.documents.get(self._old_path(fetched))
        return seen is not None and seen.has_content

    def _old_fingerprint(self, fetched: FetchedPage) -> Fingerprint:
        return fingerprints.stored(self._known, self._old_path(fetched))

    def _new_fingerprint(self, fetched: FetchedPage) -> Fingerprint:
        old, page = self._old_fingerprint(fetched), fetched.page
        return replace(
            fetched.fingerprint,
            words=text_digest(fetched.text),
            banners=text_digest("\n".join(page.banners)) if page.banners else "",
            labels=fetched.link.labels,
            layout=page.layout,
            obstacles=page.has_obstacle + page.is_unindexed,
            site_lines=old.site_lines[: fingerprints.MAX_SITE_LINES],
            site_lines_shown=fingerprints.count_site_lines(fetched.text, old.site_lines),
            confirmed=old.confirmed,
        )

    def _as_fetched(self, fetched: FetchedPage, text: str, fingerprint: Fingerprint) -> Fetched:
        origin = self._origins.get(fetched.path, "")
        return Fetched(
            fetched.path,
            text,
            fetched.link.url,
            fetched.title,
            fetched.published,
            fingerprint.version,
            origin=origin,
        )

    def _as_unchanged(self, fetched: FetchedPage, fingerprint: Fingerprint) -> Unchanged | Moved:
        origin = self._old_path(fetched)
        if origin == fetched.path and self._known.documents[origin].url == fetched.link.url:
            return Unchanged(fetched.path, fingerprint.version)
        return Moved(fetched.path, origin, fetched.link.url, fingerprint.version)


def _is_titled_as_listed(title: str, link: Link) -> bool:
    return bool(title and link.title) and edits.share_kept(title, link.title) >= 0.5
