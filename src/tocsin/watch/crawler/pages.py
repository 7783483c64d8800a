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
from tocsin.formats.text import Article, drop_lines
from tocsin.watch.crawler import content, edits
from tocsin.watch.crawler.comparison import REPLACED, Comparison, FetchedPage
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.edits import Fingerprint, text_digest
from tocsin.watch.crawler.session import Session
from tocsin.watch.listing import Deferred, Entry, Failed, Fetched, Gone, Held, Known, Missing, Unchanged
from tocsin.watch.source import WatchedSource, ignored_lines

# For one source in one run.
MAX_DOWNLOADS = 100
MAX_SECONDS = 600
MAX_REVISITS = 10  # of pages that left the list some time ago
MAX_PAIRS = 10_000  # of old and new pages; beyond this, a move is known only by a redirect or the same text
REVISITED_FOR = 90 * DAY

_BLANK = "the page is blank (do scripts draw it?); if it stays so, watch its feed or its data"
_TIDIED = re.compile(r"^\w+://[^/]*|/((index|default)\.\w+)?(?=[?#]|$)|#.*")
_NO_SUCH_PAGE = "no-such-page-tocsin"

Outcome = FetchedPage | Unchanged | Deferred | TocsinError


class Pages:
    """The pages of one source in one run. All are fetched first, since each helps to judge the others."""

    def __init__(
        self, session: Session, source: WatchedSource, known: Known, selector: str, now: int
    ) -> None:
        self._session, self._source, self._known, self._selector = session, source, known, selector
        self._now, self._is_ignored, self._is_stored = now, ignored_lines(source), known.has_content
        self._fingerprints = {path: Fingerprint.stored(known, path) for path in known.documents}
        self._addresses: dict[str, str] = {}  # where each page was found, after redirects
        self._downloads = 0
        self._list_lines: set[str] = set()  # those of the list page that describe no link
        self.is_list_lost = False  # after `follow`: the list was emptied, or has become another page

    def single(self) -> Entry:
        """Read a `page` source, or raise a TocsinError."""
        path = self._source.url
        outcome = self._fetch(path, Link(path), is_listed=True)
        if isinstance(outcome, TocsinError):
            if _is_missing(outcome) and self._is_stored(path):
                return Held(path, f"its page is missing: {outcome}", is_fault=True)
            raise outcome
        if not isinstance(outcome, FetchedPage):
            return outcome
        entry = Comparison(self._known, [outcome], 1, set(), self._now).entry(outcome)
        if isinstance(entry, Fetched) and self._is_rewritten(outcome) and self._is_error_page(path, entry):
            return Held(path, REPLACED, entry, is_fault=True)
        return entry

    def as_last_listed(self) -> dict[str, Link]:
        """Return the links of a list that is not modified. Its pages may have changed all the same."""
        listed = (path for path, fingerprint in self._fingerprints.items() if fingerprint.is_listed)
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
        """Return the entry of each linked page, and of the stored pages that are looked at off the list.

        `menu` has the addresses that the list page links to outside the list. Those never were its entries.
        """
        self._list_lines = set(list_lines).difference(*(link.labels for link in links.values()))
        paths = sorted([*links, *self._to_revisit(links)], key=self._last_seen)
        outcomes = {path: self._outcome(path, links.get(path), is_modified) for path in paths}
        self._drop_aliases(outcomes, links)
        was_listed = {path for path in self._fingerprints if self._was_listed(path) and path not in menu}
        have_all_left = bool(was_listed) and was_listed.isdisjoint(links)
        moves = self._moves(outcomes, links, is_migration=have_all_left and len(was_listed) > 1)
        for origin, fetched in moves.items():
            fetched.origin, fetched.old = origin, self._fingerprints[origin]
            outcomes.pop(origin, None)

        fetched_pages = [each for each in outcomes.values() if isinstance(each, FetchedPage)]
        answered = (path for path, each in outcomes.items() if isinstance(each, FetchedPage | Unchanged))
        pages_read = sum(map(self._is_stored, answered)) + len(moves)
        comparison = Comparison(self._known, fetched_pages, pages_read, self._list_lines, self._now)
        compared = {
            path: comparison.entry(each) if isinstance(each, FetchedPage) else each
            for path, each in outcomes.items()
        }
        listed = {path: each for path, each in compared.items() if path in links}
        entries = [self._listed_entry(path, links[path], each) for path, each in listed.items()]
        tried = [each for each in entries if not isinstance(each, Deferred)]
        is_site_up = not tried or not all(isinstance(each, Failed | Held) for each in tried)

        is_emptied = not links and len(was_listed) > 1
        seems_lost = have_all_left and not moves and (looks_different or is_emptied)
        self.is_list_lost = seems_lost and not all(map(self._known.is_over, was_listed))
        if self.is_list_lost:  # the links of a sign-in wall or a landing page are not the source's documents
            entries = [each if self._is_notice(each) else Deferred(each.path) for each in entries]
        for path in sorted(compared.keys() - listed.keys()):
            if self.is_list_lost and path in was_listed:
                cause = "is empty" if is_emptied and not looks_different else "is now another page"
                entries.append(Held(path, f"it has left the list, which {cause}"))
            else:
                entries.append(self._unlisted_entry(path, compared[path], is_site_up))
        return entries

    def _outcome(self, path: str, link: Link | None, is_modified: bool) -> Outcome:
        """Fetch a page if needed, within the run's limits. `link` is None for a page off the list."""
        old = self._fingerprints.get(path, Fingerprint())
        if link and link.text:
            text = drop_lines(link.text, self._is_ignored) or link.title
            link = link._replace(url=link.url or self._source.url)
            page = html.Page(Article(text, link.title))
            return FetchedPage(path, link, page, Fingerprint(is_listed=True), old)
        if link and not is_modified and not old.is_page:
            return Unchanged(path, old.version)
        limit = self._source.max_downloads or MAX_DOWNLOADS
        if self._downloads >= limit or self._session.seconds > MAX_SECONDS:
            return Deferred(path)
        if link or old.is_page or self._source.type == "list":
            return self._fetch(path, link or self._link(path), is_listed=link is not None)
        # The entry's text came from the feed, so its page only tells whether it still exists.
        if (url := self._link(path).url) != self._source.url:
            self._downloads += 1
            try:
                self._record_address(path, url, self._session.get(url).url)
            except TocsinError as error:
                return error
        return Unchanged(path, replace(old, is_listed=False, is_missing=False).version)

    def _fetch(self, path: str, link: Link, *, is_listed: bool) -> Outcome:
        old = self._fingerprints.get(path, Fingerprint())
        # What the list says of a page is weighed with the page's text.
        conditions = old.conditions if link.labels == old.labels else {}
        self._downloads += 1
        try:
            reply, page, is_single = content.open_page(self._session, link.url, conditions, self._selector)
            self._record_address(path, link.url, reply.url)
            if page is None:
                return Unchanged(path, replace(old, is_listed=is_listed, is_missing=False).version)
            text = self._checked_text(page.article.text)
            if text_digest(text) == old.heading != old.words:
                raise InputError("the page is blank below its heading; if it stays so, tell its publisher")
        except TocsinError as error:
            return error
        fingerprint = replace(
            Fingerprint.of_reply(reply) if is_single else Fingerprint(),
            heading=text_digest(page.article.title),
            is_page=True,
            is_listed=is_listed,
            is_redirected=_leads_elsewhere(link.url, reply.url),
        )
        page = replace(page, article=replace(page.article, text=text))
        if self._selector:
            return FetchedPage(path, link, page, fingerprint, old, is_selected=True)
        footer = edits.site_footer(page, self._list_lines, self._known, self._now)
        return FetchedPage(path, link, page, fingerprint, old, site_footer=footer)

    def _checked_text(self, text: str) -> str:
        """Return a page's text without the ignored lines, or raise InputError if no words are left."""
        if any(map(str.isalnum, kept := drop_lines(text, self._is_ignored))):
            return kept
        if self._selector:
            raise InputError(f"the selector {self._selector!r} finds no text; check it against the page")
        raise InputError(_BLANK)

    def _record_address(self, path: str, asked: str, found: str) -> None:
        """Remember where a page was found. A redirect to the list or the front page counts as a 404."""
        if content.is_list_or_above(found, self._source.url) and _leads_elsewhere(asked, found):
            raise StatusError("it leads to the list or the front page", codes.NOT_FOUND, b"")
        self._addresses[path] = found

    def _to_revisit(self, links: Collection[str]) -> list[str]:
        """Return the unlisted pages to fetch: those that just left or were missing, and a few others."""
        seen = self._known.documents
        off = [path for path in self._fingerprints if path not in links and self._is_stored(path)]
        urgent = {path for path in off if self._has_just_left(path) and not seen[path].is_dismissed}
        recent = (p for p in off if p not in urgent and seen[p].first_seen_at > self._now - REVISITED_FOR)
        return [*sorted(urgent), *sorted(recent, key=self._last_seen)[:MAX_REVISITS]]

    def _drop_aliases(self, outcomes: dict[str, Outcome], links: Collection[str]) -> None:
        """Drop a new link that leads to a stored page, as when a list has both of its addresses."""
        taken = {self._addresses.get(path) for path in links if self._is_stored(path)} - {None}
        for path in links:
            if not self._is_stored(path) and self._addresses.get(path) in taken:
                del outcomes[path]

    def _moves(
        self, outcomes: Mapping[str, Outcome], links: Collection[str], *, is_migration: bool
    ) -> dict[str, FetchedPage]:
        """Return the newly listed pages that hold a document which has left the list, by its old path."""
        arrived = [c for p, c in outcomes.items() if isinstance(c, FetchedPage) and not self._is_stored(p)]
        if not arrived:
            return {}
        off = [path for path in self._fingerprints if path not in links and self._is_stored(path)]
        failed = {path for path in off if isinstance(outcomes.get(path), TocsinError)}
        suspects = (p for p in off if p in failed or self._has_just_left(p) or self._is_redirected(p))
        left = {path: stored.text for path in suspects if (stored := self._known.stored(path))}
        by_words = defaultdict(list)
        for path, text in left.items():
            for words in {self._fingerprints[path].words, text_digest(text)}:
                by_words[words].append(path)
        redirected = [path for path in left if self._is_redirected(path)]
        others = list(left) if len(left) * len(arrived) <= MAX_PAIRS else []
        searches: list[Callable[[FetchedPage], Iterable[str]]] = [
            lambda fetched: (path for path in redirected if self._leads_to(path, left[path], fetched)),
            lambda fetched: by_words[text_digest(fetched.text)],
            lambda fetched: (path for path in others if self._differs_in_layout(path, left[path], fetched)),
        ]
        targets: dict[str, FetchedPage] = {}
        for search in searches:
            placed = {each.path for each in targets.values()}
            for fetched in (each for each in arrived if each.path not in placed):
                free = (path for path in search(fetched) if path not in targets)
                if origin := next((p for p in free if not self._is_repeat(p, fetched, is_migration)), None):
                    targets[origin] = fetched
        return targets

    def _leads_to(self, path: str, text: str, fetched: FetchedPage) -> bool:
        is_target = self._addresses[path] in (fetched.link.url, self._addresses.get(fetched.path))
        return is_target and edits.share_kept(text, fetched.text) >= edits.REWRITTEN

    def _differs_in_layout(self, path: str, text: str, fetched: FetchedPage) -> bool:
        """Tell whether two texts differ only in layout. Notices from one template are merely alike."""
        if max(edits.share_kept(text, fetched.text), edits.share_kept(fetched.text, text)) < 0.5:
            return False
        if (old := self._known.summary(text, self._now)).places:
            new = self._known.summary(fetched.text_above_footer, self._now)
            return old.places == new.places and old.periods == new.periods
        edit = edits.Edit.between(text, fetched.text_above_footer)
        return fetched.title == self._known.documents[path].title and not edit.modified()

    def _is_repeat(self, path: str, fetched: FetchedPage, is_migration: bool) -> bool:
        """Tell whether the same words, such as "no water tomorrow", were published on another day."""
        seen, summarise = self._known.documents[path], self._known.summarise
        if not summarise or self._is_redirected(path):
            return False
        text = fetched.text_above_footer
        if summarise(text, seen.first_seen_at).periods == summarise(text, self._now).periods:
            return False
        if seen.published and fetched.published:
            return seen.published != fetched.published
        return not is_migration and self._known.is_over(path)

    def _listed_entry(self, path: str, link: Link, found: Entry | TocsinError) -> Entry:
        if not isinstance(found, TocsinError):
            return found
        if _status(found) == codes.GONE:
            return Gone(path)
        if _is_missing(found) and self._is_stored(path):
            return Held(path, f"its page is missing: {found}", is_fault=True)
        return Failed(path, str(found), link.url)

    def _unlisted_entry(self, path: str, found: Entry | TocsinError, is_site_up: bool) -> Entry:
        """Return the entry of a page that has left the list.

        If it is refused or replaced, it counts as taken down only while the listed pages can be read.
        """
        old = replace(self._fingerprints[path], is_listed=False)
        if isinstance(found, Held):
            now_shown = found.replacement
            is_missing = is_site_up and (self._is_redirected(path) or self._is_error_page(path, now_shown))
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

    def _is_error_page(self, path: str, current: Fetched | None) -> bool:
        """Tell whether a text is what the site shows, with the status 200, for an invented address."""
        url = urljoin(self._link(path).url.rstrip("/"), _NO_SUCH_PAGE)
        with suppress(TocsinError):
            page = content.open_page(self._session, url, {}, self._selector).page
            return bool(page and current and edits.share_kept(str(current.body), page.article.text) >= 0.7)
        return False

    def _is_rewritten(self, fetched: FetchedPage) -> bool:
        """Tell whether a page that no city reads has both another heading and another text."""
        if self._known.summarise or fetched.new.heading == fetched.old.heading:
            return False
        old = self._known.stored(fetched.path) if self._is_stored(fetched.path) else None
        return old is not None and edits.share_kept(old.text, fetched.text) < edits.REWRITTEN

    def _is_notice(self, entry: Entry) -> bool:
        return isinstance(entry, Fetched) and bool(self._known.summary(str(entry.body), self._now).places)

    def _was_listed(self, path: str) -> bool:
        seen = self._known.documents[path]
        return self._fingerprints[path].is_listed and seen.has_content and not seen.is_dismissed

    def _has_just_left(self, path: str) -> bool:
        old, seen = self._fingerprints[path], self._known.documents[path]
        return old.is_listed or old.is_missing or seen.is_held or bool(seen.error) or not seen.version

    def _is_redirected(self, path: str) -> bool:
        """Tell whether a stored page now leads to another address."""
        return self._addresses.get(path, url := self._link(path).url) != url

    def _link(self, path: str) -> Link:
        """Return a stored page's link as the list last showed it. Its first label is its words."""
        labels = self._fingerprints[path].labels
        return Link(self._known.documents[path].url, labels[0] if labels else "", labels=labels)

    def _last_seen(self, path: str) -> int:
        return self._known.documents[path].last_seen_at if path in self._known.documents else 0


def _leads_elsewhere(asked: str, found: str) -> bool:
    """Tell whether two addresses differ in more than the parts that a site may tidy away by a redirect."""
    return _TIDIED.sub("", asked) != _TIDIED.sub("", found)


def _status(found: object) -> int | None:
    return found.status if isinstance(found, StatusError) else None


def _is_missing(found: object) -> bool:
    return _status(found) in (codes.NOT_FOUND, codes.GONE)
