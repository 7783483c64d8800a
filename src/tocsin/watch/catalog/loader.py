"""Loads a catalog from a table, from JSON, or from the OpenSIST backend, which is only ever read."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec.structs import replace

from tocsin import documents
from tocsin._core.http import OVERALL_TIMEOUT, Http
from tocsin.documents import JSON_ERRORS, Document
from tocsin.errors import ConfigError, FeedError, InputError, StatusError
from tocsin.formats.tables import detection
from tocsin.formats.tables.delimited import header_key
from tocsin.formats.tables.table import Table
from tocsin.watch.catalog.records import OPENSIST, Program
from tocsin.watch.source import check_address

OPENSIST_ROOT = "https://alpha.opensist.tech/"
_DESCRIPTIONS_AT_ONCE = 50
MAX_SIZE = 64 * 2**20
MAX_NAME = 2_000  # characters

_OWNERS = "university school institution owner organisation organization vendor maker manufacturer brand"
_OWNERS += " company publisher provider 学校 大学"
_THINGS = "program programme course product item entry 项目 专业"

# The headers that each field goes by, the likeliest first.
HEADERS = {
    "id": ["id", *(f"{thing}id" for thing in _THINGS.split()), "key", "code", "sku", "slug"],
    "name": [*(f"{thing}name" for thing in _THINGS.split()), "name", *_THINGS.split(), "title", "名称"],
    "owner": _OWNERS.split(),
    "owner_name": [f"{owner}name" for owner in _OWNERS.split()],
    "degree": ["degree", "degreelevel", "degreetype", "学位"],
    "regions": ["regions", "region"],
    "target_majors": ["targetmajors", "targetapplicantmajor", "targetmajor", "majors"],
    "aliases": ["aliases", "alias", "alsoknownas", "aka", "othernames", "synonyms"],
    "description": ["description"],
}

T = TypeVar("T")


class _OpensistEntry(msgspec.Struct, rename="pascal"):
    program_id: str | None = msgspec.field(default=None, name="ProgramID")
    university: str | None = None
    program: str | None = None
    degree: str | None = None
    region: tuple[str, ...] | None = None
    target_applicant_major: tuple[str, ...] | None = None


class _Reply(msgspec.Struct, Generic[T]):
    data: T


_OpensistListing = _Reply[dict[str, list[_OpensistEntry]]]
_OpensistDescriptions = _Reply[dict[str, str | None]]


def address_of(location: str) -> str:
    """Return the file or the web address that `load` would read."""
    backend = os.environ.get("OPENSIST_API_ROOT", "").strip() or OPENSIST_ROOT
    return backend if location == OPENSIST else location


def load(location: str) -> list[Program]:
    """Return the entries in a file, at a web address or, given "opensist", in that backend."""
    if location != OPENSIST and not location.lower().startswith(("http://", "https://")):
        try:
            return _read(documents.read(Path(location).expanduser(), limit=MAX_SIZE))
        except InputError as error:
            raise InputError(f"{location}: {error}") from None

    check_address(location)
    with Http() as http:
        if location == OPENSIST:
            return _checked(_fetch_opensist(http))
        return _read(Document("catalog", http.get(location, limit=MAX_SIZE)))


def _read(document: Document) -> list[Program]:
    return _checked([each for member in documents.unpack(document, MAX_SIZE) for each in _read_file(member)])


def _checked(programs: list[Program]) -> list[Program]:
    if not programs:
        raise InputError("the catalog has no entries; give it at least one with a name")
    by_id: dict[str, Program] = {}
    for program in programs:
        names = (program.name, program.owner, program.owner_name, program.degree or "", *program.aliases)
        if len(longest := max(names, key=len)) > MAX_NAME:
            raise InputError(
                f"the name {longest[:30]!r}… is over the limit of {MAX_NAME:,} characters; shorten it"
            )
        by_id.setdefault(program.id, program)
    return list(by_id.values())


def _read_file(document: Document) -> list[Program]:
    with suppress(msgspec.DecodeError, RecursionError):
        return _opensist_programs(msgspec.json.decode(document.text, type=_OpensistListing))
    with suppress(msgspec.DecodeError):
        names = msgspec.json.decode(document.text, type=list[str])
        return [_program({"name": name}) for name in names if name]
    tables = detection.find_tables(document, lambda table: len(found := _columns(table)) * ("name" in found))
    if not tables:
        raise InputError("no column is called name, title, program or product; name the entries' column so")
    return _with_distinct_ids([program for table in tables for program in _programs(table)])


def _with_distinct_ids(programs: list[Program]) -> list[Program]:
    """Add the degree to the ids of namesakes, and refuse any other entries that share an id."""
    first: dict[str, Program] = {}
    clashes = set()
    for program in programs:
        other = first.setdefault(program.id, program)
        if (other.name, other.owner) != (program.name, program.owner):
            raise InputError(f"{other.name} and {program.name} have the same id, {program.id}; change one")
        if other.degree != program.degree:
            clashes.add(program.id)
    return [replace(one, id=f"{one.id} ({one.degree})") if one.id in clashes else one for one in programs]


def _columns(table: Table) -> dict[str, int]:
    places = {header_key(header): place for place, header in enumerate(table.header)}
    found = {field: [places[name] for name in names if name in places] for field, names in HEADERS.items()}
    return {field: candidates[0] for field, candidates in found.items() if candidates}


def _programs(table: Table) -> list[Program]:
    rows = table.read(_columns(table))
    if shifted := rows.filter(rows["excess"] > 0)["row"].to_list():
        raise InputError(f"row {shifted[0]} has more cells than the header; put its text in quotation marks")
    # pandas saves whole numbers as 1.0.
    if "id" in rows.columns and rows["id"].str.contains(r"^\d+\.0$").all():
        rows = rows.with_columns(rows["id"].str.strip_suffix(".0"))
    return [_program(row) for row in rows.iter_rows(named=True) if row["name"]]


def _program(row: dict[str, str | None]) -> Program:
    def cell(field: str) -> str:
        return " ".join((row.get(field) or "").replace("\0", " ").split())

    owner = cell("owner") or cell("owner_name")
    return Program(
        id=cell("id") or _default_id(cell("name"), owner),
        name=cell("name"),
        owner=owner,
        owner_name=cell("owner_name"),
        degree=cell("degree") or None,
        regions=_split_list(cell("regions")),
        target_majors=_split_list(cell("target_majors")),
        aliases=_split_list(cell("aliases")),
        description_hash=_hash_of(row.get("description")),
    )


def _split_list(cell: str) -> tuple[str, ...]:
    """Split a cell that holds a JSON list, or words with semicolons, bars or commas between them."""
    if not cell:
        return ()
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(cell, type=tuple[str, ...])
    parts = re.split(r"[;|]" if re.search(r"[;|]", cell) else ",", cell)
    return tuple(filter(None, (part.strip(" []'\"") for part in parts)))


def _fetch_opensist(http: Http) -> list[Program]:
    """Return every program, with the hash of its description."""
    programs = _opensist_programs(_post(http, "api/list/programs", {}, _OpensistListing))
    ids = list(dict.fromkeys(program.id for program in programs))
    texts: dict[str, str | None] = {}
    for start in range(0, len(ids), _DESCRIPTIONS_AT_ONCE):
        body = {"ProgramIDs": ids[start : start + _DESCRIPTIONS_AT_ONCE]}
        texts |= _post(http, "api/query/program_description_batch", body, _OpensistDescriptions).data
    return [replace(each, description_hash=_hash_of(texts.get(each.id))) for each in programs]


def _opensist_programs(listing: _OpensistListing) -> list[Program]:
    """Return the programs in a reply, whether it was just fetched or saved earlier."""
    return [
        Program(
            id=entry.program_id or _default_id(entry.program, entry.university or group),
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
    root = address_of(OPENSIST)
    cookie = os.environ.get("OPENSIST_COOKIE", "").strip()
    if not root.startswith(("http://", "https://")):
        raise ConfigError(f"OPENSIST_API_ROOT is not a web address; write it like {OPENSIST_ROOT}")
    # The HTTP library would quote a bad header in its error.
    if not (cookie.isascii() and cookie.isprintable()):
        raise ConfigError("OPENSIST_COOKIE holds a line break or a foreign character; copy it again")
    url, headers = f"{root.rstrip('/')}/{path}", {"Cookie": cookie} if cookie else {}
    try:
        reply = http.post_json(url, body, headers=headers, timeout=OVERALL_TIMEOUT)
        return msgspec.json.decode(reply, type=shape)
    except StatusError as error:
        cure = "set OPENSIST_COOKIE to a fresh login" if error.status in (401, 403) else "try again later"
        raise FeedError(f"{error}; {cure}") from None
    except JSON_ERRORS as error:
        raise FeedError(
            f"the reply to {path} holds no usable data ({error}); check OPENSIST_API_ROOT and OPENSIST_COOKIE"
        ) from None


def _default_id(name: str, owner: str) -> str:
    return f"{name}@{owner}" if owner else name


def _hash_of(description: str | None) -> str | None:
    return None if description is None else hashlib.sha256(description.encode()).hexdigest()
