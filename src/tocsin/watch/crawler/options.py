"""What a web source's `options` may hold."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from tocsin.errors import InputError
from tocsin.formats import html
from tocsin.watch import presets
from tocsin.watch.source import Source


class WebOptions(Struct, frozen=True, forbid_unknown_fields=True):
    delay: Annotated[float, Meta(ge=0, le=60)] = 1  # seconds between two requests to a site
    trust: Annotated[float, Meta(ge=0, le=1)] = 0.8  # in its notices
    page_selector: str = ""  # the content of a list's pages
    referer: Annotated[str, Meta(pattern=r"^(https?://[!-~]+)?\Z")] = ""  # for a service behind a page
    items: str = ""  # where a JSON reply has its list, as a dotted path
    id: str = ""
    fields: dict[str, str] = {}  # a dotted path for each of `title`, `text`, `start` and so on
    category: str = ""
    layout: str = ""  # names a plugin's reader, for a list that is not plain JSON


def web_options(source: Source) -> WebOptions:
    try:
        return msgspec.convert(source.options, WebOptions, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid option: {error}; docs/reference/websites.md lists them") from None


def check(source: Source) -> None:
    """Raises InputError for a mistake that would otherwise show only in a run."""
    ignored_lines(source)
    if layout := web_options(source).layout:
        presets.layout(layout)
    for selector in (source.selector, web_options(source).page_selector):
        html.read("", selector)


def ignored_lines(source: Source) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern, re.IGNORECASE) for pattern in source.ignore_lines if pattern]
    except re.error as error:
        raise InputError(
            f"{error.pattern!r} is not a regular expression; put a backslash before any of ()[]*+?"
        ) from None
