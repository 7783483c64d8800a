"""Opens a page as a browser would: through meta refreshes, with its frames, and on to a list's next pages."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlsplit

from httpx import codes
from msgspec.structs import replace

from tocsin._core.http import Reply
from tocsin.errors import FeedError, StatusError, TocsinError
from tocsin.formats import html
from tocsin.watch.crawler import content
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.session import Session

MAX_REFRESHES = 3
MAX_FRAMES = 5  # of one page, those within frames included
MAX_LIST_PAGES = 5

Parsed = TypeVar("Parsed", html.Page, html.IndexPage)

_FORWARD_ARROW = re.compile("[>\u00bb\u203a\u2192]")


class OpenedPage(NamedTuple):
    reply: Reply  # the last one, after redirects and refreshes
    page: html.Page | None  # None if it is not modified
    is_single: bool = True  # one reply gave all of it, so that reply's validators hold


class OpenedList(NamedTuple):
    links: dict[str, Link]
    first: html.IndexPage
    is_single: bool
    fault: str  # why one of its further pages could not be read


def open_page(session: Session, url: str, conditions: Mapping[str, str], selector: str) -> OpenedPage:
    """Fetch a page, and add the text of its frames to its own."""
    first = session.get(url, conditions)
    if first.status == codes.NOT_MODIFIED:
        return OpenedPage(first, None)
    reply, page = _follow_refreshes(session, first, lambda each: content.read_page(each, selector))
    framed = [
        each.article
        for _, each in _frames(session, reply, page, lambda each: content.read_page(each, selector))
    ]
    if framed:
        text = "\n\n".join(filter(None, (each.text for each in (page.article, *framed))))
        titles = (each.title for each in (page.article, *framed) if each.title and each.title in text)
        page = replace(page, article=replace(page.article, text=text, title=next(titles, page.article.title)))
    return OpenedPage(reply, page, reply is first and not framed)


def open_list(session: Session, first: Reply, selector: str) -> OpenedList:
    """Gather the links of a list's first pages. Those beyond the limit are taken for its archive."""

    def parse(reply: Reply) -> html.IndexPage:
        return html.read_index(content.text_of(reply), selector)

    links, shown, asked, fault = dict[str, Link](), list[html.IndexPage](), {first.url}, ""
    reply, index = _follow_refreshes(session, first, parse)
    home, is_single = reply.url, reply is first
    for number in range(1, MAX_LIST_PAGES + 1):
        parts = [(reply, index), *_frames(session, reply, index, parse)]
        shown += (each for _, each in parts)
        following = next(filter(None, (_next_page(each, at.url, number) for at, each in parts)), "")
        asked |= {reply.url}
        found = {k: v for at, each in parts for k, v in content.list_links(each, at.url, selector).items()}
        fresh = {url: link for url, link in found.items() if url not in {*links, *asked, following}}
        if number > 1:  # links to the list's other pages are no documents on a later page either
            fresh = {url: link for url, link in fresh.items() if not content.pages_between(home, url)}
        if number == 1 and len(fresh) > html.MAX_LINKS:
            raise html.too_many_links()
        if len(links) + len(fresh) > html.MAX_LINKS:
            break
        links |= fresh
        if not fresh or not following or following in asked or number == MAX_LIST_PAGES:
            break
        asked.add(following)
        is_single = False
        try:
            reply = session.get(following)
            index = parse(reply)
        except TocsinError as error:
            fault = f"page {number + 1} of the list could not be read: {error}"
            break
    return OpenedList(links, shown[0], is_single and len(shown) == 1, fault)


def _follow_refreshes(
    session: Session, reply: Reply, parse: Callable[[Reply], Parsed]
) -> tuple[Reply, Parsed]:
    for _ in range(MAX_REFRESHES + 1):
        parsed = parse(reply)
        target = content.resolve_url(reply.url, parsed.refresh)
        if target in ("", content.resolve_url(reply.url, reply.url)):
            return reply, parsed
        reply = session.get(target)
    raise FeedError(f"the page refreshes to another over {MAX_REFRESHES} times; watch the last one")


def _frames(
    session: Session, reply: Reply, parsed: Parsed, parse: Callable[[Reply], Parsed]
) -> Iterator[tuple[Reply, Parsed]]:
    """Yield a page's frames. A forbidden or missing one is skipped, and any other error is raised."""
    waiting, seen = [content.resolve_url(reply.url, each) for each in parsed.frames], {reply.url, ""}
    for url in waiting:
        if url in seen or not _is_same_site(url, reply.url) or len(seen) - 2 >= MAX_FRAMES:
            continue
        seen.add(url)
        if not content.may_be_document(url) or not session.allows(url):
            continue
        try:
            at, inner = _follow_refreshes(session, session.get(url), parse)
        except StatusError as error:
            if error.status in (codes.UNAUTHORIZED, codes.FORBIDDEN, codes.NOT_FOUND, codes.GONE):
                continue
            raise
        waiting += (content.resolve_url(at.url, each) for each in inner.frames)
        yield at, inner


def _next_page(index: html.IndexPage, url: str, number: int) -> str:
    """Find the page after page `number` by its markup, its number or its address, in any language."""
    if named := content.resolve_url(url, index.next_page):
        return named if _is_same_site(named, url) else ""
    links = [(content.resolve_url(url, href), words) for href, words in index.all_links]
    links = [(to, words) for to, words in links if to and to != url and _is_same_site(to, url)]
    paging = {content.resolve_url(url, href) for href in index.pager_links}
    numbered = (
        to for to, words in links if words == str(number + 1) and (to in paging or _is_below(to, url))
    )
    forward = (to for to, words in links if to in paging and _FORWARD_ARROW.search(words))
    counted = sorted((step, to) for to, _ in links if (step := content.pages_between(url, to)) > 0)
    # A lone link such as `?seite=2`, where `?id=2` would have others like it.
    queried = {
        to for to, _ in links if urlsplit(to).path == urlsplit(url).path and _query_has_number(to, 1) is False
    }
    lone = [to for to in queried if len(queried) == 1 and _query_has_number(to, number + 1)]
    return next(numbered, "") or next(forward, "") or next((to for _, to in counted), "") or "".join(lone)


def _query_has_number(url: str, number: int) -> bool | None:
    """Tell whether the query has this number other than as an id, or return None without a query."""
    pairs = parse_qsl(urlsplit(url).query)
    return any(value == str(number) and "id" not in name.lower() for name, value in pairs) if pairs else None


def _is_below(url: str, listing: str) -> bool:
    stem = re.sub(r"[\W\d]*(\.\w+)?$", "", urlsplit(listing).path[:200])
    return urlsplit(url).path.startswith(stem)


def _is_same_site(url: str, other: str) -> bool:
    host, site = urlsplit(url).hostname or "", (urlsplit(other).hostname or "").removeprefix("www.")
    return f".{host}".endswith(f".{site}")
