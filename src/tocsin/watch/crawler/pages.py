"""Fetches a `page` source, or the pages that a list or a feed links to, and tells what became of each."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from urllib.parse import urljoin

from httpx import codes
from msgspec.structs import replace

from tocsin._core.clock import DAY
from tocsin.errors import InputError, StatusError, TocsinError
from tocsin.formats import html
from tocsin.formats.text import Article
from tocsin.watch.crawler import content, edits, fingerprints, navigation, options
from tocsin.watch.crawler.comparison import REPLACED, Comparison, FetchedPage
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.fingerprints import Fingerprint
from tocsin.watch.crawler.session import Session
from tocsin.watch.listing import (
    Deferred,
    Entry,
    Failed,
    Fetched,
    Gone,
    Held,
    Known,
    Missing,
    Unchanged,
)
from tocsin.watch.source import Source

MAX_DOWNLOADS = 100
MAX_SECONDS = 600
MAX_REVISITS = 10
MAX_PAIRS = 10_000  # of old and new pages; beyond this, a move is known only by a redirect or the same text
REVISITED_FOR = 90 * DAY

_NO_SUCH_PAGE = "no-such-page-tocsin"

Outcome = FetchedPage | Unchanged | Deferred | TocsinError


class Pages:
    """The pages of one source in one run. All are fetched first, since each helps to judge the others."""

    def __init__(self, visit: Session, source: Source, known: Known, selector: str, now: int) -> None:
        self._visit, self._source, self._known, self._selector = visit, source, known, selector
        self._now, self._ignored = now, options.ignored_lines(source)
        self._marks = {path: fingerprints.stored(known, path) for path in known.documents}
        self._addresses: dict[str, str] = {}  # where each page was found, after redirects
        self._downloads = 0
        self._list_lines: set[str] = set()  # those of the list page that describe no link
        self.is_list_lost = False

    def single(self) -> Entry:
        """Read a `page` source. Raises a TocsinError if it cannot be read."""
        path = self._source.url
        outcome = self._fetch(path, Link(path), is_listed=True)
        if isinstance(outcome, TocsinError):
            if _is_missing(outcome) and self._is_stored(path):
                return Held(path, f"its page is missing: {outcome}", is_fault=True)
            raise outcome
        if not isinstance(outcome, FetchedPage):
            return outcome
        entry = Comparison(self._known, [outcome], {}, 1, (), self._now).entry(outcome)
        if isinstance(entry, Fetched) and self._is_rewritten(outcome) and self._is_error_page(path, entry):
            return Held(path, REPLACED, entry, is_fault=True)
        return entry

    def as_last_listed(self) -> dict[str, Link]:
        """Give the links of a list that is not modified. Its pages may have changed all the same."""
        listed = (path for path, mark in self._marks.items() if mark.is_listed)
        return {path: self._link(path) for path in listed if not self._known.documents[path].is_dismissed}

    def follow(
        self,
        links: Mapping[str, Link],
        list_lines: Collection[str] = (),
        *,
        is_modified: bool = True,
        looks_different: bool = False,
        menu: Collection[str] = (),
    ) -> list[Entry]:
        """Give the entry of each linked page, and of the stored pages that are looked at off the list.

        `menu` has the addresses that the list page links to outside the list. Those never were its entries.
        """
        self._list_lines = set(list_lines).difference(*(link.labels for link in links.values()))
        outcomes = {
            path: self._outcome(path, links.get(path), is_modified)
            for path in sorted([*links, *self._to_revisit(links)], key=self._last_seen)
        }
        self._drop_aliases(outcomes, links)
        was_listed = {path for path in self._marks if self._was_listed(path) and path not in menu}
        have_all_left = bool(was_listed) and was_listed.isdisjoint(links)
        origins = self._origins(outcomes, links, is_migration=have_all_left and len(was_listed) > 1)
        for origin in origins.values():
            outcomes.pop(origin, None)

        copies = [each for each in outcomes.values() if isinstance(each, FetchedPage)]
        pages_read = sum(
            isinstance(each, FetchedPage | Unchanged) and self._is_stored(origins.get(path, path))
            for path, each in outcomes.items()
        )
        comparison = Comparison(self._known, copies, origins, pages_read, self._list_lines, self._now)
        judged = {
            path: comparison.entry(each) if isinstance(each, FetchedPage) else each
            for path, each in outcomes.items()
        }
        listed = {path: each for path, each in judged.items() if path in links}
        entries = [self._on_the_list(path, links[path], each) for path, each in listed.items()]
        tried = [each for each in entries if not isinstance(each, Deferred)]
        is_site_up = not tried or not all(isinstance(each, Failed | Held) for each in tried)

        is_emptied = not links and len(was_listed) > 1
        self.is_list_lost = (
            have_all_left
            and not origins
            and (looks_different or is_emptied)
            and not all(map(self._known.is_over, was_listed))
        )
        if self.is_list_lost:  # the links of a sign-in wall or a landing page are not the source's documents
            entries = [each if self._is_notice(each) else Deferred(each.path) for each in entries]
        for path in sorted(judged.keys() - listed.keys()):
            if self.is_list_lost and path in was_listed:
                cause = "is empty" if is_emptied and not looks_different else "is now another page"
                entries.append(Held(path, f"it has left the list, which {cause}"))
            else:
                entries.append(self._off_the_list(path, judged[path], is_site_up))
        return entries

    def _outcome(self, path: str, link: Link | None, is_modified: bool) -> Outcome:
        old = self._marks.get(path, Fingerprint())
        if link and link.text:
            text = content.without(link.text, self._ignored) or link.title
            link = link._replace(url=link.url or self._source.url)
            return FetchedPage(path, link, html.Page(Article(text, link.title)), Fingerprint(is_listed=True))
        if link and not is_modified and not old.is_page:
            return Unchanged(path, old.version)
        bound = self._source.max_downloads or MAX_DOWNLOADS
        if self._downloads >= bound or self._visit.seconds > MAX_SECONDS:
            return Deferred(path)
        if link or old.is_page or self._source.type == "list":
            return self._fetch(path, link or self._link(path), is_listed=link is not None)
        # The entry's text came from the feed, so its page only tells whether it still exists.
        if (url := self._link(path).url) != self._source.url:
            self._downloads += 1
            try:
                self._note_address(path, url, self._visit.get(url).url)
            except TocsinError as error:
                return error
        return Unchanged(path, replace(old, is_listed=False, is_missing=False).version)

    def _fetch(self, path: str, link: Link, *, is_listed: bool) -> Outcome:
        old = self._marks.get(path, Fingerprint())
        # What the list says of a page is weighed with the page's text.
        conditions = old.conditions if link.labels == old.labels else {}
        self._downloads += 1
        try:
            reply, page, is_single = navigation.open_page(self._visit, link.url, conditions, self._selector)
            self._note_address(path, link.url, reply.url)
            if page is None:
                return Unchanged(path, replace(old, is_listed=is_listed, is_missing=False).version)
            text = content.readable(page.article.text, self._selector, self._ignored)
            if fingerprints.text_digest(text) == old.heading != old.words:
                raise InputError("the page is blank below its heading; if it stays so, tell its publisher")
        except TocsinError as error:
            return error
        mark = replace(
            fingerprints.of_reply(reply) if is_single else Fingerprint(),
            heading=fingerprints.text_digest(page.article.title),
            is_page=True,
            is_listed=is_listed,
            is_redirected=_normalized(reply.url) != _normalized(link.url),
        )
        page = replace(page, article=replace(page.article, text=text))
        if self._selector:
            return FetchedPage(path, link, page, mark, is_selected=True)
        footer = edits.site_footer(page, self._list_lines, self._known.gist, self._now)
        return FetchedPage(path, link, page, mark, site_footer=footer)

    def _note_address(self, path: str, asked: str, found: str) -> None:
        if content.is_list_or_above(found, self._source.url) and _normalized(found) != _normalized(asked):
            raise StatusError("it leads to the list or the front page", codes.NOT_FOUND, b"")
        self._addresses[path] = found

    def _to_revisit(self, links: Collection[str]) -> list[str]:
        """Give those that have just left the list or were missing, and a few of the others in turn."""
        seen = self._known.documents
        off = [path for path in self._marks if path not in links and self._is_stored(path)]
        urgent = {path for path in off if self._has_just_left(path) and not seen[path].is_dismissed}
        recent = (p for p in off if p not in urgent and seen[p].first_seen_at > self._now - REVISITED_FOR)
        return [*sorted(urgent), *sorted(recent, key=self._last_seen)[:MAX_REVISITS]]

    def _drop_aliases(self, outcomes: dict[str, Outcome], links: Collection[str]) -> None:
        """A list may link to a renamed page by both of its addresses."""
        taken = {self._addresses.get(path) for path in links if self._is_stored(path)} - {None}
        for path in links:
            if not self._is_stored(path) and self._addresses.get(path) in taken:
                del outcomes[path]

    def _origins(
        self, outcomes: Mapping[str, Outcome], links: Collection[str], *, is_migration: bool
    ) -> dict[str, str]:
        """Give the old path of each newly listed page that holds a document which has left the list."""
        arrived = [c for p, c in outcomes.items() if isinstance(c, FetchedPage) and not self._is_stored(p)]
        if not arrived:
            return {}
        left = {
            path: stored.text
            for path in self._marks
            if path not in links and self._is_stored(path) and (stored := self._known.stored(path))
            if self._has_just_left(path)
            or isinstance(outcomes.get(path), TocsinError)
            or self._is_redirected(path)
        }
        by_words = defaultdict(list)
        for path, text in left.items():
            for words in {self._marks[path].words, fingerprints.text_digest(text)}:
                by_words[words].append(path)
        redirected = [path for path in left if self._is_redirected(path)]
        others = list(left) if len(left) * len(arrived) <= MAX_PAIRS else []
        searches: list[Callable[[FetchedPage], Iterable[str]]] = [
            lambda copy: (path for path in redirected if self._leads_to(path, left[path], copy)),
            lambda copy: by_words[fingerprints.text_digest(copy.text)],
            lambda copy: (path for path in others if self._says_nearly_the_same(path, left[path], copy)),
        ]
        targets: dict[str, str] = {}
        for search in searches:
            placed = set(targets.values())
            for copy in (each for each in arrived if each.path not in placed):
                free = (path for path in search(copy) if path not in targets)
                if origin := next((p for p in free if not self._is_repeat(p, copy, is_migration)), None):
                    targets[origin] = copy.path
        return {new: old for old, new in targets.items()}

    def _leads_to(self, path: str, text: str, copy: FetchedPage) -> bool:
        is_target = self._is_redirected(path) and self._addresses[path] in (
            copy.link.url,
            self._addresses.get(copy.path),
        )
        return is_target and edits.kept(text, copy.text) >= edits.REWRITTEN

    def _says_nearly_the_same(self, path: str, text: str, copy: FetchedPage) -> bool:
        """Notices from one template are alike, so a new layout is all that may differ."""
        if max(edits.kept(text, copy.text), edits.kept(copy.text, text)) < 0.5:
            return False
        if self._known.gist and (old := self._known.gist(text, self._now)).places:
            new = self._known.gist(copy.text_above_footer, self._now)
            return old.places == new.places and old.periods == new.periods
        edit = edits.Edit.between(text, copy.text_above_footer)
        return copy.title == self._known.documents[path].title and not edit.modified()

    def _is_repeat(self, path: str, copy: FetchedPage, is_migration: bool) -> bool:
        """The same "no water tomorrow", published on another day, is another notice."""
        seen, gist = self._known.documents[path], self._known.gist
        if not gist or self._is_redirected(path):
            return False
        text = copy.text_above_footer
        if gist(text, seen.first_seen_at).periods == gist(text, self._now).periods:
            return False
        if seen.published and copy.published:
            return seen.published != copy.published
        return not is_migration and self._known.is_over(path)

    def _on_the_list(self, path: str, link: Link, found: Entry | TocsinError) -> Entry:
        if not isinstance(found, TocsinError):
            return found
        if _status(found) == codes.GONE:
            return Gone(path)
        if _is_missing(found) and self._is_stored(path):
            return Held(path, f"its page is missing: {found}", is_fault=True)
        return Failed(path, str(found), link.url)

    def _off_the_list(self, path: str, found: Entry | TocsinError, is_site_up: bool) -> Entry:
        """A page that is refused or replaced has been taken down only if the listed ones are as usual."""
        old = replace(self._marks[path], is_listed=False)
        if isinstance(found, Held):
            is_missing = is_site_up and (
                self._is_redirected(path) or self._is_error_page(path, found.replacement)
            )
            if not is_missing and not self._known.is_over(path):
                return replace(found, is_fault=False)
        elif isinstance(found, TocsinError):
            is_refused = _status(found) in (codes.UNAUTHORIZED, codes.FORBIDDEN)
            is_missing = _is_missing(found) or (is_refused and is_site_up)
        else:
            return found
        if is_missing:
            is_certain = old.is_missing or _status(found) == codes.GONE
            return Gone(path) if is_certain else Missing(path, replace(old, is_missing=True).version)
        if self._known.documents[path].is_held and not isinstance(found, Held):
            return Deferred(path)
        return Unchanged(path, replace(old, is_missing=False).version)

    def _is_error_page(self, path: str, now: Fetched | None) -> bool:
        """Some sites answer 200 for a page that does not exist. An invented address shows how."""
        url = urljoin(self._link(path).url.rstrip("/"), _NO_SUCH_PAGE)
        with suppress(TocsinError):
            page = navigation.open_page(self._visit, url, {}, self._selector).page
            return bool(page and now and edits.kept(str(now.body), page.article.text) >= 0.7)
        return False

    def _is_rewritten(self, copy: FetchedPage) -> bool:
        """Tell whether a page that no city reads has both another heading and another text."""
        if self._known.gist or not self._is_stored(copy.path) or not (old := self._known.stored(copy.path)):
            return False
        is_retitled = copy.mark.heading != self._marks[copy.path].heading
        return is_retitled and edits.kept(old.text, copy.text) < edits.REWRITTEN

    def _is_notice(self, entry: Entry) -> bool:
        gist = self._known.gist
        return bool(gist and isinstance(entry, Fetched) and gist(str(entry.body), self._now).places)

    def _is_stored(self, path: str) -> bool:
        return path in self._known.documents and self._known.documents[path].has_content

    def _was_listed(self, path: str) -> bool:
        seen = self._known.documents[path]
        return self._marks[path].is_listed and seen.has_content and not seen.is_dismissed

    def _has_just_left(self, path: str) -> bool:
        mark, seen = self._marks[path], self._known.documents[path]
        return mark.is_listed or mark.is_missing or seen.is_held or bool(seen.error) or not seen.version

    def _is_redirected(self, path: str) -> bool:
        """Tell whether a stored page now leads to another address."""
        return self._addresses.get(path, url := self._link(path).url) != url

    def _link(self, path: str) -> Link:
        """Give a stored page's link as the list last showed it. Its first label is its words."""
        labels = self._marks[path].labels
        return Link(self._known.documents[path].url, labels[0] if labels else "", labels=labels)

    def _last_seen(self, path: str) -> int:
        return self._known.documents[path].last_seen_at if path in self._known.documents else 0


def _normalized(url: str) -> str:
    """Give the address without what a site may well tidy away by a redirect."""
    return re.sub(r"^\w+://[^/]*|/((index|default)\.\w+)?(?=[?#]|$)|#.*", "", url)


def _status(found: object) -> int | None:
    return found.status if isinstance(found, StatusError) else None


def _is_missing(error: TocsinError) -> bool:
    return _status(error) in (codes.NOT_FOUND, codes.GONE)
