"""The client of the OpenSIST backend, a catalog of graduate programs. It only ever reads."""

import os
from typing import Generic, TypeVar

import msgspec

from tocsin._core.http import OVERALL_TIMEOUT, Http
from tocsin.documents import JSON_ERRORS
from tocsin.errors import ConfigError, FeedError, StatusError
from tocsin.watch.catalog.records import Program, default_id, hash_of

DEFAULT_ROOT = "https://alpha.opensist.tech/"
BATCH_SIZE = 50

T = TypeVar("T")


class Entry(msgspec.Struct, rename="pascal"):
    program_id: str | None = msgspec.field(default=None, name="ProgramID")
    university: str | None = None
    program: str | None = None
    degree: str | None = None
    region: tuple[str, ...] | None = None
    target_applicant_major: tuple[str, ...] | None = None


class Reply(msgspec.Struct, Generic[T]):
    data: T


Listing = Reply[dict[str, list[Entry]]]
Descriptions = Reply[dict[str, str | None]]


def api_root() -> str:
    return os.environ.get("OPENSIST_API_ROOT", "").strip() or DEFAULT_ROOT


def fetch(http: Http) -> list[Program]:
    """Return every program, with the hash of its description."""
    programs = programs_in(_post(http, "api/list/programs", {}, Listing))
    ids = list(dict.fromkeys(program.id for program in programs))
    texts: dict[str, str | None] = {}
    for start in range(0, len(ids), BATCH_SIZE):
        body = {"ProgramIDs": ids[start : start + BATCH_SIZE]}
        texts |= _post(http, "api/query/program_description_batch", body, Descriptions).data
    return [msgspec.structs.replace(each, description_hash=hash_of(texts.get(each.id))) for each in programs]


def programs_in(listing: Listing) -> list[Program]:
    """Return the programs in a reply, whether it was just fetched or saved earlier."""
    return [
        Program(
            id=entry.program_id or default_id(entry.program, entry.university or group),
            name=entry.program,
            owner=entry.university or group,
            degree=entry.degree or None,
            regions=entry.region or (),
            target_majors=entry.target_applicant_major or (),
        )
        for group, entries in listing.data.items()
        for entry in entries
        if entry.program
    ]


def _post(http: Http, path: str, body: object, shape: type[T]) -> T:
    root = api_root()
    cookie = os.environ.get("OPENSIST_COOKIE", "").strip()
    if not root.startswith(("http://", "https://")):
        raise ConfigError(f"OPENSIST_API_ROOT is not a web address; write it like {DEFAULT_ROOT}")
    # The HTTP library would quote a bad header in its error.
    if not (cookie.isascii() and cookie.isprintable()):
        raise ConfigError("OPENSIST_COOKIE holds a line break or a foreign character; copy it again")
    url, headers = f"{root.rstrip('/')}/{path}", {"Cookie": cookie} if cookie else {}
    try:
        return msgspec.json.decode(
            http.post_json(url, body, headers=headers, timeout=OVERALL_TIMEOUT), type=shape
        )
    except StatusError as error:
        cure = "set OPENSIST_COOKIE to a fresh login" if error.status in (401, 403) else "try again later"
        raise FeedError(f"{error}; {cure}") from None
    except JSON_ERRORS as error:
        raise FeedError(
            f"the reply to {path} holds no usable data ({error}); check OPENSIST_API_ROOT and OPENSIST_COOKIE"
        ) from None
