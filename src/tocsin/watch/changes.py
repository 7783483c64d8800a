"""What changed, decided from the old state, the new state and the time."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.clock import HOUR
from tocsin.watch.catalog.records import Match, Program
from tocsin.watch.document import Content, Document
from tocsin.watch.listing import Failed, Moved

FLIPS_A_DAY = 4  # more is flapping
SETTLES_AFTER = 6 * HOUR


class Change(Struct, frozen=True):
    """The log adds the type before `key`, and a revision number after it."""

    event_type: Literal[
        "source_new",
        "source_changed",
        "source_removed",
        "license_changed",
        "match_changed",
        "match_confidence_changed",
        "opensist_program_changed",
        "opensist_description_changed",
    ]
    key: str
    previous_hash: str | None = None
    current_hash: str | None = None
    previous_value: object = None
    current_value: object = None
    flapping: bool = False


Outcome = tuple[Document, Change | None]


def read(old: Document, content: Content, today: Sequence[set[str]], now: int) -> Outcome:
    """`today` holds the two hashes of each of the document's changes in the last day."""
    entry = content.entry
    seen = replace(
        old,
        source_url=entry.url,
        blob_sha=entry.version or None,
        last_seen_at=now,
        deleted_at=None,
        parse_status="ok" if content.is_accepted else "ignored",
        parse_error=None,
    )
    if not content.is_accepted and old.revision:
        return _withdrawn(seen)  # the row goes on describing its last accepted content
    new = replace(
        seen,
        title=content.title,
        content_hash=content.hash,
        content_length=len(content.text),
        text_preview=content.preview,
        published=entry.published,
    )
    if not content.is_accepted or (old.is_announced and old.content_hash == content.hash):
        return new, None
    flapping = today.count({old.content_hash, content.hash}) >= FLIPS_A_DAY
    change = Change(
        "source_changed" if old.is_announced else "source_new",
        f"{new.source_key}:{content.hash}",
        old.content_hash if old.revision else None,
        content.hash,
        flapping=flapping,
    )
    until = now + SETTLES_AFTER if flapping else None
    return replace(new, is_announced=True, revision=old.revision + 1, flapping_until=until), change


def failed(old: Document, entry: Failed, now: int) -> Outcome:
    if old.deleted_at and not entry.version:  # an error is no sign that a page is back
        return old, None
    seen = replace(old, source_url=old.source_url or entry.url, last_seen_at=now, deleted_at=None)
    version = entry.version or (None if old.source_commit else old.blob_sha)  # a page's content still stands
    return replace(seen, parse_status="parse_failed", parse_error=entry.error, blob_sha=version), None


def confirmed(old: Document, version: str) -> Outcome:
    """The stored content is still the current one, whatever failed in between."""
    status: Literal["ok", "ignored"] = "ok" if old.is_announced else "ignored"
    return replace(old, blob_sha=version, parse_status=status, parse_error=None), None


def moved(old: Document, key: str, entry: Moved, now: int) -> Outcome:
    """Nothing is announced, but a new revision takes the new address to the city's notices."""
    same, _ = confirmed(old, entry.version)
    named = replace(same, source_key=key, source_path=entry.path, source_url=entry.url, last_seen_at=now)
    return replace(named, revision=old.revision + old.is_announced), None


def removed(old: Document, now: int) -> Outcome:
    return _withdrawn(replace(old, deleted_at=now))


def _withdrawn(old: Document) -> Outcome:
    if not old.is_announced:
        return old, None
    change = Change("source_removed", f"{old.source_key}:{old.content_hash}", old.content_hash)
    return replace(old, is_announced=False, revision=old.revision + 1), change


def relabelled(old: Document, label: str) -> Outcome:
    change = Change(
        "license_changed",
        f"{old.source_key}:{label}",
        previous_value={"licenseLabel": old.license_label},
        current_value={"licenseLabel": label},
    )
    return replace(old, license_label=label), change if old.is_announced else None


def rematched(document_id: int, old: Match | None, new: Match) -> Change | None:
    if old and old.matched_program_id != new.matched_program_id:
        key = f"{document_id}:{old.matched_program_id or 'none'}:{new.matched_program_id or 'none'}"
        return Change("match_changed", key, previous_value=old, current_value=new)
    if old and old.status != new.status:
        key = f"{document_id}:{old.status}:{new.status}"
        return Change("match_confidence_changed", key, previous_value=old, current_value=new)
    return None


def of_program(old: Program, new: Program) -> Iterator[Change]:
    key, hashes = (
        f"{new.id}:{new.description_hash or 'no-desc'}",
        (old.description_hash, new.description_hash),
    )
    if _record(old) != _record(new):
        yield Change("opensist_program_changed", key, *hashes, _record(old), _record(new))
    if old.description_hash != new.description_hash:
        yield Change("opensist_description_changed", key, *hashes)


def _record(program: Program) -> dict[str, object]:
    return {
        "university": program.owner,
        "programName": program.name,
        "degree": program.degree,
        "region": sorted(program.regions),
        "targetApplicantMajor": sorted(program.target_majors),
    }
