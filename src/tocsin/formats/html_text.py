"""Finds the elements of a page that hold its content, and renders elements as plain text."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from tocsin.errors import InputError
from tocsin.formats.text import tidy

_NOT_TEXT = """
    script, style, noscript, template, svg, iframe, object, video, audio, button, select, textarea,
    del, s, strike, [style*="display:none" i], [style*="display: none" i], [hidden]
"""
_SITE_CHROME = "nav, footer, dialog, [role=navigation], [role=contentinfo], [role=search], [role=dialog]"
_SURROUNDINGS = "header, aside, [role=banner], [role=complementary], #header, #masthead"
_SITE_NAMES = re.compile(
    r"(?i)(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(nav|navbar|navigation|menu|breadcrumbs?|sidebar|footer|cookies?"
    r"|share|sharing|social|related|comments|newsletter|pagination|skip"
    r"|widget-area|cookiebot|onetrust|gdpr|cc-window|cmplz|didomi|usercentrics)(?![a-z])"
)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MAIN = "main, [role=main]"
_CONTENT = ("[itemprop=articleBody]", "article", _MAIN, "#content, #main, #main-content")

# Breaks that merge with their neighbours, unlike the line feed of a <br>.
_LINE, _PARAGRAPH = "\x01", "\x02"
_LINES = frozenset({"div", "li", "dt", "dd", "tr", "td", "th", "caption", "figcaption", "summary"})
_PARAGRAPHS = frozenset(
    {"p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "dl", "table", "pre", "hr", "blockquote", "address"}
    | {"main", "article", "section", "header", "aside", "details", "figure", "fieldset", "center"}
)
_WHITESPACE = re.compile(f"[ \n{_LINE}{_PARAGRAPH}]+")
_LONGEST_CELL = 600
_LONGEST_REPEATED = 120
_COLUMNS_REPEATED = 5


def remove_unread(page: LexborHTMLParser) -> None:
    """Remove scripts, controls, and whatever is hidden or struck out."""
    _remove(page.css(_NOT_TEXT))


def selected_nodes(page: LexborHTMLParser, selector: str) -> list[LexborNode]:
    """Return the outermost elements that match a user's CSS selector."""
    try:
        return _outermost(page.css(selector))
    except SelectolaxError:
        raise InputError(f"{selector!r} is not a CSS selector; write one such as main or #news") from None


def article_nodes(page: LexborHTMLParser) -> list[LexborNode]:
    """Return the elements that hold an article. The site's menus and the like are removed from `page`."""
    if (body := page.body) is None:
        return []
    _remove(body.css(_SITE_CHROME))
    half = len(body.text(strip=True)) / 2
    # A wrapper may be named after the sidebar or menu that it makes room for.
    _remove([node for node in _named_as_site(body) if not _holds_content(node, half)])
    for selector in _CONTENT:
        found = _outermost(body.css(selector))
        if len(found) == 1 and (
            _is_landmark(found[0], body) or len(found[0].text(strip=True)) > min(half / 2, 200)
        ):
            if found[0].tag != "article":
                _remove(found[0].css("aside"))
            # A heading above the content may be all that says "Cancelled".
            is_headed = found[0].css_first("h1") or not found[0].text(strip=True)
            return found if is_headed else body.css("h1")[:1] + found
    around = body.css(f":is({_SURROUNDINGS}):not(article header)")
    _remove([node for node in around if not node.css_first("article, main")])
    _remove([node for node in body.css("ul, div, td, p") if _is_menu(node)])
    return [body]


def index_nodes(page: LexborHTMLParser) -> list[LexborNode]:
    """Return the elements that hold a list of links. The site's menus are removed from `page`.

    Unlike an article, a list may well be nothing but short links, each in the header of a teaser.
    """
    if (body := page.body) is None:
        return []
    around = f":is({_SURROUNDINGS}):not(article *, main header)"
    _remove(body.css(f"{_SITE_CHROME}, {around}, [rel=next], [rel=prev]"))
    _remove([node for node in _named_as_site(body) if not node.css_first(f"{_MAIN}, h1, article")])
    if found := _outermost(body.css(", ".join(_CONTENT[2:]))):
        return found
    if not body.text(strip=True):
        return []
    _remove([node for node in body.css("ul, div, td, p") if _is_site_menu(node) or _is_copyright(node)])
    return [body]


def render(nodes: Iterable[LexborNode]) -> str:
    """Return the text of elements, with a line for each list item or table row."""
    text = _PARAGRAPH.join("".join(_text_pieces(node)) for node in nodes)
    return tidy(_WHITESPACE.sub(_collapse_gap, text))


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None:
        yield (node := parent)


def _is_site_menu(node: LexborNode) -> bool:
    """Tell whether an element is a menu with the front page among its items, which no list of notices has."""
    if not node.css_first('a[href="/"], a[href^="/index."]') or node.css_first("h1, h2"):
        return False
    return _is_menu(node) and len({link.parent and link.parent.tag for link in node.css("a")}) == 1


def _is_copyright(node: LexborNode) -> bool:
    """Tell whether an element is a short copyright notice, with links such as "Privacy" at most."""
    text = node.text(strip=True)
    if "\u00a9" not in text or len(text) > 400 or node.css_first("h1, h2, h3, h4, b, strong, img, ul, table"):
        return False
    return all(len(link.text(strip=True)) < 20 for link in node.css("a"))


def _is_landmark(node: LexborNode, body: LexborNode) -> bool:
    """Tell whether an element is marked as the content, which then counts however little it holds."""
    if node.tag == "article":
        return len(node.css("h1")) == len(body.css("h1")) == 1
    return node.tag == "main" or node.attributes.get("role") == "main"


def _named_as_site(body: LexborNode) -> Iterator[LexborNode]:
    """Yield the elements whose class or id calls them a menu, a sidebar or the like."""
    for node in body.css("[class], [id]"):
        names = _CAMEL_CASE.sub("-", f"{node.attributes.get('class')} {node.attributes.get('id')}")
        if node.tag != "body" and _SITE_NAMES.search(names):
            yield node


def _holds_content(node: LexborNode, half: float) -> bool:
    if node.css_first(f"{_MAIN}, h1"):
        return True
    return len(node.text(strip=True)) - sum(len(link.text(strip=True)) for link in node.css("a")) > half


def _is_menu(node: LexborNode) -> bool:
    """Tell whether an element is nothing but short links. A list of streets has longer ones."""
    links = [link.text(strip=True) for link in node.css("a")]
    linked = sum(map(len, links))
    return len(links) >= 3 and linked < 20 * len(links) and linked > 0.8 * len(node.text(strip=True))


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    unique = {node.mem_id: node for node in nodes}
    return [node for node in unique.values() if not any(each.mem_id in unique for each in ancestors(node))]


def _remove(nodes: list[LexborNode]) -> None:
    """Remove the elements, but never the body, which some pages hide until their scripts have run."""
    for node in _outermost([node for node in nodes if node.tag not in ("html", "body")]):
        node.decompose()


def _collapse_gap(found: re.Match[str]) -> str:
    if _PARAGRAPH in found[0] or found[0].count("\n") > 1:
        return "\n\n"
    return "\n" if found[0].strip(" ") else " "


def _text_pieces(root: LexborNode) -> Iterator[str]:
    pending: list[LexborNode | str] = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
        elif node.is_text_node:
            yield re.sub(r"\s+", " ", node.text())
        elif node.tag == "br":
            yield "\n"
        elif node.tag == "pre":
            yield _PARAGRAPH + node.text() + _PARAGRAPH
        elif node.tag == "table" and _is_data_table(node):
            yield _PARAGRAPH + _LINE.join(_rows(node)) + _PARAGRAPH
        elif node.tag == "li" and len(node.css("li, table")) == 1:
            words = _on_one_line(node)
            yield f"{_LINE}- {words}{_LINE}" if words else ""
        else:
            edge = _break_around(node)
            marker = "- " if node.tag == "li" and node.text(deep=False, strip=True) else ""
            pending += [edge, *reversed(list(node.iter(include_text=True))), edge + marker]


def _break_around(node: LexborNode) -> str:
    is_inner_list = node.tag in ("ul", "ol") and node.parent is not None and node.parent.tag == "li"
    return _LINE if node.tag in _LINES or is_inner_list else _PARAGRAPH if node.tag in _PARAGRAPHS else ""


def _on_one_line(node: LexborNode) -> str:
    """Return the content of a list item or a cell on one line."""
    pieces = (piece for child in node.iter(include_text=True) for piece in _text_pieces(child))
    return _WHITESPACE.sub(" ", "".join(pieces)).strip()


def _is_data_table(table: LexborNode) -> bool:
    """Tell a table of data from one with which an old site lays out its page."""
    if len(table.css("table")) > 1 or table.css_first("h1, h2"):
        return False
    is_short = all(len(cell.text(strip=True)) <= _LONGEST_CELL for cell in table.css("td"))
    # A masthead, a row with the menu and the content, and a footer are no grid.
    is_grid = len(table.css("tr > td:nth-child(2)")) > 1 or table.css_first("td[rowspan]") is not None
    return table.css_first("th") is not None or (is_short and is_grid)


def _rows(table: LexborNode) -> Iterator[str]:
    """Yield each row's text. A cell that spans rows, such as a date beside several streets, is repeated."""
    yield from map(_on_one_line, table.css("caption"))
    spanning: dict[int, tuple[str, int]] = {}  # by column: the words, and the row where they stop
    for number, row in enumerate(table.css("tr")):
        spanning = {column: span for column, span in spanning.items() if span[1] > number}
        cells = {column: words for column, (words, _) in spanning.items()}
        column = 0
        for cell in row.iter():
            while column in cells:
                column += 1
            cells[column] = _on_one_line(cell)
            height = cell.attributes.get("rowspan") or ""
            is_label = column < _COLUMNS_REPEATED and len(cells[column]) <= _LONGEST_REPEATED
            if is_label and re.fullmatch("[0-9]{1,3}", height):
                spanning[column] = cells[column], number + int(height)
        yield " | ".join(words for _, words in sorted(cells.items()) if words)
