"""The pages that one run has fetched, compared with what is stored and with each other."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.formats import html
from tocsin.watch.crawler import edits, fingerprints
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.edits import Edit
from tocsin.watch.crawler.fingerprints import Fingerprint
from tocsin.watch.listing import Entry, Failed, Fetched, Held, Known, Moved, Unchanged, is_dated

_MAX_SIMILAR = 20  # pages that are compared with one
_CAUSES = "as behind a maintenance text, a challenge or a sign-in wall"
REPLACED = f"its page no longer holds it, {_CAUSES}"


class FetchedPage(NamedTuple):
    """A page, or a feed's entry, as it is now."""

    path: str
    link: Link
    page: html.Page
    mark: Fingerprint
    is_selected: bool = False  # the operator's selector chose its text
    site_footer: frozenset[str] = frozenset()  # lines of its text

    @property
    def text_above_footer(self) -> str:
        return edits.without(self.text, self.site_footer) if self.site_footer else self.text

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
    """Gives the entry of each fetched page.

    `origins` has the old path of each page that moved, and `pages_read` counts the stored ones that answered.
    """

    def __init__(
        self,
        known: Known,
        copies: Sequence[FetchedPage],
        origins: Mapping[str, str],
        pages_read: int,
        list_lines: Collection[str],
        now: int,
    ) -> None:
        self._known, self._origins, self._list_lines = known, origins, set(list_lines)
        gist, self._now = known.gist, now
        self._read: edits.Read | None = (lambda text: gist(text, now)) if gist else None
        self._edits = {copy.path: edit for copy in copies if (edit := self._edit(copy))}
        self._similar = defaultdict[str, list[FetchedPage]](list)
        for copy in copies:
            similar = self._similar[edits.likeness_key(copy.text, copy.title)]
            similar += [copy] * (len(similar) < _MAX_SIMILAR)
        changed = Counter(line for edit in self._edits.values() for line in {*edit.gone, *edit.came})
        # With no city to say what matters, the same edit of two pages is too little to go by.
        self._shared = {
            line
            for line, pages in changed.items()
            if pages > pages_read / 2 and pages >= (2 if gist or line in self._list_lines else 3)
        }

    def entry(self, copy: FetchedPage) -> Entry:
        old, mark = self._old_mark(copy), self._new_mark(copy)
        if not self._is_stored(copy):
            if self._is_wall(copy):
                error = f"the page holds no document, {_CAUSES}; if it does, choose its text with a selector"
                return Failed(copy.path, error, copy.link.url)
            mark = fingerprints.with_site_lines(mark, copy.site_footer, copy.text)
            return self._fetched(copy, self._with_status(copy, copy.text_above_footer), mark)
        if not (edit := self._edits.get(copy.path)):
            return self._unchanged(copy, mark)
        signs = self._signs(copy, old)
        if signs.has_new_layout and self._is_same_notice(edit, signs):
            return self._unchanged(
                copy, fingerprints.with_site_lines(mark, [*edit.gone, *edit.came], copy.text)
            )
        if mark.words != old.confirmed and edits.is_replaced(edit, signs, self._read):
            replacement = self._fetched(copy, edit.new, replace(mark, confirmed=mark.words))
            if self._is_cleared_after_its_end(copy, edit, signs):
                return replacement
            return Held(self._old_path(copy), REPLACED, replacement, is_fault=True)
        site = self._site_lines(copy, edit, signs) | copy.site_footer
        mark = fingerprints.with_site_lines(mark, site, copy.text)
        edit = edit.without(site)
        is_only_rearranged = (signs.has_new_layout or bool(site)) and not edit.gone and not edit.came
        if is_only_rearranged or fingerprints.text_digest(edit.old) == fingerprints.text_digest(edit.new):
            return self._unchanged(copy, mark)
        return self._fetched(copy, edit.new, mark)

    def _edit(self, copy: FetchedPage) -> Edit | None:
        """Compare a page with its stored text, both without the lines that are known to be the site's."""
        old, new = self._old_mark(copy), self._new_mark(copy)
        is_around_alike = not self._read or (old.banners, old.labels) == (new.banners, new.labels)
        if not self._is_stored(copy) or (old.words == new.words and is_around_alike):
            return None
        stored = self._known.stored(self._old_path(copy))
        before, after = (
            fingerprints.without_site_lines(text, old) for text in (stored.text if stored else "", copy.text)
        )
        return Edit.between(before, self._with_status(copy, after))

    def _with_status(self, copy: FetchedPage, text: str) -> str:
        """Put a banner or a link's text that gives the notice's status above the notice."""
        if not self._read:
            return text
        # A banner that the list has too is the site's, and stays so for as long as it is up.
        banners = [line for line in copy.page.banners if line not in self._list_lines]
        if self._old_mark(copy).banners == self._new_mark(copy).banners:
            stored = self._known.stored(self._old_path(copy))
            banners = [line for line in banners if stored and line in stored.text]
        line = edits.status_line([*copy.link.labels, *banners], text, self._read)
        return f"{line}\n\n{text}" if line else text

    def _site_lines(self, copy: FetchedPage, edit: Edit, signs: edits.Signs) -> set[str]:
        """Give the changed lines that are the site's, such as a new layout's or those of most pages."""
        stored = self._known.stored(self._old_path(copy))
        if not stored or not stored.is_whole or not copy.mark.is_page:
            return set()
        shared = self._shared.intersection(edit.gone + edit.came)
        likely = set(shared) if shared & self._list_lines else set()
        of_layout = edits.layout_lines(edit, self._read) if signs.has_new_layout else set()
        likely |= {line for line in sorted(of_layout)[: edits.MAX_LINES] if not self._is_dated(line)}
        footer = edits.footer_lines(edit, copy.page.footer_lines) if self._read else set()
        if not any(map(self._is_dated, footer.intersection(edit.gone))):  # office hours name no day
            likely |= footer
        suspects = shared | of_layout | (edits.margin_lines(edit, copy.page.margins) if self._read else set())
        if self._new_mark(copy).site_lines_shown < self._old_mark(copy).site_lines_shown:
            # These have taken the place of one of the site's lines.
            likely |= {
                line for line in copy.page.footer_lines if line in edit.came and not self._is_dated(line)
            }
            suspects |= set(edit.came).intersection(copy.page.margins)
        titles = {signs.title, signs.old_title} if signs.title != signs.old_title else set()
        site = edits.site_lines(edit, likely - titles, self._read, is_likely=True)
        rest = edits.site_lines(edit.without(site), suspects - site - titles, self._read, is_likely=False)
        return site | rest

    def _signs(self, copy: FetchedPage, old: Fingerprint) -> edits.Signs:
        new, path = self._new_mark(copy), self._old_path(copy)
        title, old_title = copy.page.article.title, self._known.documents[path].title
        similar = self._similar[edits.likeness_key(copy.text, copy.title)]
        similar = [
            each for each in similar if each.path in self._edits and self._old_mark(each).words != old.words
        ]
        return edits.Signs(
            old_title if old.heading != fingerprints.text_digest("") else "",
            title,
            is_blocked=new.obstacles > old.obstacles,
            is_redirected=new.is_redirected and not old.is_redirected,
            has_similar_page=bool(similar),
            has_identical_page=any(each.text == copy.text for each in similar),
            has_new_layout=bool(old.layout) and old.layout != new.layout,
            is_titled_as_listed=_is_titled_as_listed(title, copy.link),
            was_titled_as_listed=_is_titled_as_listed(old_title, copy.link),
        )

    def _is_dated(self, line: str) -> bool:
        return self._known.gist is not None and is_dated(self._known.gist, line, self._now)

    def _is_wall(self, copy: FetchedPage) -> bool:
        """Tell whether a page that is read for the first time shows something else than what it is for."""
        text, title, read = copy.text, copy.link.title, self._read
        if not copy.mark.is_page or copy.is_selected or len(text) >= edits.SHORT:
            return False
        body = edits.without(text, [copy.page.article.title]) or text
        is_suspect = edits.is_waiting(body)
        if not title or edits.kept(title, text) < edits.REWRITTEN:  # it is not what its link promised
            similar = self._similar[edits.likeness_key(text, copy.title)]
            is_suspect = (
                is_suspect
                or (copy.page.has_obstacle and len(body) < edits.SHORT / 3)
                or any(each.link.title != title and each.title == copy.title for each in similar)
                or bool(read and read(title).places)
            )
        return is_suspect and not (read and read(text).places)

    def _is_same_notice(self, edit: Edit, signs: edits.Signs) -> bool:
        """A front page that is shown at every address may quote the notice, and is no new layout of it."""
        if not self._read or signs.has_identical_page or signs.is_blocked:
            return False
        is_small = len(edit.gone) + len(edit.came) <= edits.MAX_LINES
        return is_small and not edit.modified() and edits.is_same_notice(edit, self._read)

    def _is_cleared_after_its_end(self, copy: FetchedPage, edit: Edit, signs: edits.Signs) -> bool:
        """Tell whether a notice that is over has given way to a text such as "No works are planned"."""
        is_wall = signs.is_blocked or signs.is_redirected or signs.has_new_layout or signs.has_similar_page
        is_same_page = signs.title == signs.old_title and not edits.is_waiting("\n".join(edit.came))
        return is_same_page and not is_wall and self._known.is_over(self._old_path(copy))

    def _old_path(self, copy: FetchedPage) -> str:
        return self._origins.get(copy.path, copy.path)

    def _is_stored(self, copy: FetchedPage) -> bool:
        seen = self._known.documents.get(self._old_path(copy))
        return seen is not None and seen.has_content

    def _old_mark(self, copy: FetchedPage) -> Fingerprint:
        return fingerprints.stored(self._known, self._old_path(copy))

    def _new_mark(self, copy: FetchedPage) -> Fingerprint:
        old, page = self._old_mark(copy), copy.page
        return replace(
            copy.mark,
            words=fingerprints.text_digest(copy.text),
            banners=fingerprints.text_digest("\n".join(page.banners)) if page.banners else "",
            labels=copy.link.labels,
            layout=page.layout,
            obstacles=page.has_obstacle + page.is_unindexed,
            site_lines=old.site_lines[: fingerprints.MAX_SITE_LINES],
            site_lines_shown=fingerprints.count_site_lines(copy.text, old.site_lines),
            confirmed=old.confirmed,
        )

    def _fetched(self, copy: FetchedPage, text: str, mark: Fingerprint) -> Fetched:
        origin = self._origins.get(copy.path, "")
        return Fetched(
            copy.path, text, copy.link.url, copy.title, copy.published, mark.version, origin=origin
        )

    def _unchanged(self, copy: FetchedPage, mark: Fingerprint) -> Unchanged | Moved:
        origin = self._old_path(copy)
        if origin == copy.path and self._known.documents[origin].url == copy.link.url:
            return Unchanged(copy.path, mark.version)
        return Moved(copy.path, origin, copy.link.url, mark.version)


def _is_titled_as_listed(title: str, link: Link) -> bool:
    return bool(title and link.title) and edits.kept(title, link.title) >= 0.5
