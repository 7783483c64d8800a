"""The reader of web sources: a page, a list of pages, a feed, or a list of items in JSON."""

import re

from httpx import codes

from tocsin._core.clock import Clock, now
from tocsin._core.http import Http, Reply
from tocsin._core.retry import Pacer
from tocsin.formats import html
from tocsin.watch.crawler import content, edits, feeds, items
from tocsin.watch.crawler.edits import Fingerprint
from tocsin.watch.crawler.pages import Pages
from tocsin.watch.crawler.session import Session
from tocsin.watch.listing import Known, Listing
from tocsin.watch.source import WatchedSource, web_options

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

    def __call__(self, source: WatchedSource, known: Known) -> Listing:
        options, began = web_options(source), self._clock()
        session = Session(self._http, self._pacer, source.url, options, self._is_offline)
        if source.type == "json":
            return items.read_list(session, source, known, began)
        selector = options.page_selector or (source.selector if source.type != "list" else "")
        pages = Pages(session, source, known, selector, began)
        if source.type == "page":
            return Listing([pages.single()], is_complete=True)
        accept = feeds.ACCEPT if source.type == "feed" else {}
        reply = session.get(source.url, Fingerprint.parse(known.version).conditions | accept)
        if reply.status == codes.NOT_MODIFIED:
            return Listing(pages.follow(pages.as_last_listed(), is_modified=False), version=known.version)
        if source.type == "list":
            return _read_list(session, reply, source, known, pages)
        feed = feeds.open_feed(session, reply, are_pages_read=bool(selector))
        # The first page's validators say nothing of any further page.
        version = "" if feed.next_page else Fingerprint.of_reply(reply).version
        return Listing(pages.follow(feed.links), version=version, fault=feed.fault)


def _read_list(session: Session, reply: Reply, source: WatchedSource, known: Known, pages: Pages) -> Listing:
    """Read a list and its pages.

    A list without links is a fault, unless it looks as it did when it had some, or says that it is empty.
    """
    links, index, is_single, fault = content.open_list(session, reply, source.selector)
    heading = edits.text_digest(re.sub(r"\d", "", index.heading))
    old_heading, _, old_scripts = known.list_signature.partition(" ")
    has_new_scripts = index.scripts > int(old_scripts or index.scripts)
    is_blocked = has_new_scripts or index.has_obstacle or any(map(edits.is_loading_text, index.lines))
    looks_different = old_heading not in ("", heading) or (is_blocked and not links)
    # A list that looks different is lost even if a sidebar still links to its notices.
    other_links = () if links or looks_different else index.all_links
    menu = {content.resolve_url(reply.url, to) for to, _ in other_links}
    entries = pages.follow(links, index.lines, looks_different=looks_different, menu=menu)
    had_links = known.list_signature or any(Fingerprint.stored(known, p).is_listed for p in known.documents)
    may_be_empty = any(index.lines) if had_links else any(map(_SAYS_IT_IS_EMPTY.search, index.lines))
    if not links and (looks_different or not may_be_empty):
        fault = _why_no_links(index, source)
    is_read_well = not (fault or pages.is_list_lost)
    return Listing(
        entries,
        version=Fingerprint.of_reply(reply).version if is_single and is_read_well else "",
        list_signature=f"{heading} {index.scripts}" if is_read_well else "",
        fault=fault,
    )


def _why_no_links(index: html.IndexPage, source: WatchedSource) -> str:
    if source.selector and index.all_links and not index.scripts:
        return f"the selector {source.selector!r} finds no links; check it against the page"
    if index.scripts:
        return "the list has no links, probably because a script draws it; if so, watch its feed or its data"
    return "the list has no links; unless it is merely empty or down for now, check its address"
