"""The reader of web sources: a page, a list of pages, a feed, or a list of items in JSON."""

import re

from httpx import codes

from tocsin._core.clock import Clock, now
from tocsin._core.http import Http
from tocsin._core.retry import Pacer
from tocsin.formats import html
from tocsin.watch.crawler import content, edits, fingerprints, items, navigation
from tocsin.watch.crawler.pages import Pages
from tocsin.watch.crawler.session import Session
from tocsin.watch.listing import Known, Listing
from tocsin.watch.source import Source, web_options

# A list that has never had links is a fault unless it says one of these. They never cause a removal.
_SAYS_IT_IS_EMPTY = re.compile(
    r"(?i)\bnothing (?:was )?found|\b(?:no|no hay|keine|aucune?|няма) (?:\w+ ){0,2}"
    r"(?:notice|advisor|alert|closure|outage|disruption|announcement|result|item|post|news|works"
    r"|aviso|noticia|meldung|bekanntmachung|eintr|ergebnis|avis|actualit|résultat|съобщени|новини|резултат|обяв)"
)


class Crawler:
    """Called with a web source and what is known of it, it returns the source's listing."""

    def __init__(self, http: Http, pacer: Pacer, clock: Clock = now, *, offline: bool = False) -> None:
        self._http, self._pacer, self._clock, self._is_offline = http, pacer, clock, offline

    def __call__(self, source: Source, known: Known) -> Listing:
        options, began = web_options(source), self._clock()
        session = Session(
            self._http, self._pacer, source.url, options.delay, self._is_offline, options.referer
        )
        if source.type == "json":
            return items.read_list(session, source, known, began)
        selector = source.selector if source.type != "list" else ""
        pages = Pages(session, source, known, options.page_selector or selector, began)
        if source.type == "page":
            return Listing([pages.single()], is_complete=True)
        if source.type == "list":
            return _read_list(session, source, known, pages)
        return _read_feed(
            session, source, known, pages, are_pages_read=bool(options.page_selector or selector)
        )


def _read_feed(
    session: Session, source: Source, known: Known, pages: Pages, *, are_pages_read: bool
) -> Listing:
    from tocsin.watch.crawler import feeds  # its parser is slow to import

    reply = session.get(source.url, fingerprints.parse(known.version).conditions | feeds.ACCEPT)
    if reply.status == codes.NOT_MODIFIED:
        return _as_last_listed(known, pages)
    feed = feeds.open_feed(session, reply, are_pages_read=are_pages_read)
    # The first page's validators say nothing of any further page.
    version = "" if feed.next_page else fingerprints.of_reply(reply).version
    return Listing(pages.follow(feed.links), version=version, fault=feed.fault)


def _as_last_listed(known: Known, pages: Pages) -> Listing:
    return Listing(pages.follow(pages.as_last_listed(), is_modified=False), version=known.version)


def _read_list(session: Session, source: Source, known: Known, pages: Pages) -> Listing:
    """Read a list and its pages.

    A list without links is a fault, unless it looks as it did when it had some, or says that it is empty.
    """
    reply = session.get(source.url, fingerprints.parse(known.version).conditions)
    if reply.status == codes.NOT_MODIFIED:
        return _as_last_listed(known, pages)
    links, index, is_single, fault = navigation.open_list(session, reply, source.selector)
    heading = fingerprints.text_digest(re.sub(r"\d", "", index.heading))
    old_heading, _, old_scripts = known.list_signature.partition(" ")
    has_new_scripts = index.scripts > int(old_scripts or index.scripts)
    is_blocked = has_new_scripts or index.has_obstacle or any(map(edits.is_loading_text, index.lines))
    looks_different = old_heading not in ("", heading) or (is_blocked and not links)
    # A list that looks different is lost even if a sidebar still links to its notices.
    menu = (
        () if links or looks_different else {content.resolve_url(reply.url, to) for to, _ in index.all_links}
    )
    entries = pages.follow(links, index.lines, looks_different=looks_different, menu=menu)
    had_links = bool(known.list_signature) or any(
        fingerprints.stored(known, path).is_listed for path in known.documents
    )
    may_be_empty = any(index.lines) if had_links else any(map(_SAYS_IT_IS_EMPTY.search, index.lines))
    if not links and (looks_different or not may_be_empty):
        fault = _why_no_links(index, source)
    is_read_well = not (fault or pages.is_list_lost)
    return Listing(
        entries,
        version=fingerprints.of_reply(reply).version if is_single and is_read_well else "",
        list_signature=f"{heading} {index.scripts}" if is_read_well else "",
        fault=fault,
    )


def _why_no_links(index: html.IndexPage, source: Source) -> str:
    if source.selector and index.all_links and not index.scripts:
        return f"the selector {source.selector!r} finds no links; check it against the page"
    if index.scripts:
        return "the list has no links, probably because a script draws it; if so, watch its feed or its data"
    return "the list has no links; unless it is merely empty or down for now, check its address"
