"""Decides what has changed, moved or must be held, from the old state, the new state and the time.

Each `on_...` function for a document returns its new row and the change to log, if there is one.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.clock import HOUR
from tocsin.watch.catalog.records import Match, Program
from tocsin.watch.document import Content, WatchedDocument
from tocsin.watch.listing import Failed, Moved

MAX_FLIPS_A_DAY = 4  # between the same two texts; a document with more is flapping
FLAPPING_WAIT = 6 * HOUR  # without a flip, before a flapping document goes to its city
VANISHED = "it vanished together with much of its source"  # a reason for a hold

# A file has moved if it shares this much of its word pairs with one that left.
MIN_SIMILARITY = 0.75
MIN_SIMILARITY_UNDER_ONE_NAME = 0.5
MAX_PAIRS = 100_000  # beyond this, an edited file is recognised only if it kept its name
# Chinese and Japanese have no spaces, so there each character is a word.
WORDS = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")

EventType = Literal[
    "source_new",
    "source_changed",
    "source_removed",
    "license_changed",
    "match_changed",
    "match_confidence_changed",
    "opensist_program_changed",
    "opensist_description_changed",
]
Handled = Literal["acknowledged", "ignored", "consumed"]
ChangeStatus = Literal["pending", Handled]
STATUS_AFTER: dict[str, Handled] = {"acknowledge": "acknowledged", "ignore": "ignored", "consume": "consumed"}


class Change(Struct, frozen=True):
    """An entry for the log, whose event key is made of the type, `key` and a revision number."""

    event_type: EventType
    key: str
    previous_hash: str | None = None
    current_hash: str | None = None
    previous_value: object = None
    current_value: object = None
    flapping: bool = False


Outcome = tuple[WatchedDocument, Change | None]


def on_read(old: WatchedDocument, content: Content, today: Sequence[set[str]], now: int) -> Outcome:
    """Take in a document's content. `today` has the two hashes of each of its edits in the last day."""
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
        return _withdraw(seen)  # the row keeps its last accepted content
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
    flapping = today.count({old.content_hash, content.hash}) >= MAX_FLIPS_A_DAY
    key, previous = f"{new.source_key}:{content.hash}", old.content_hash if old.revision else None
    kind: EventType = "source_changed" if old.is_announced else "source_new"
    change = Change(kind, key, previous, content.hash, flapping=flapping)
    until = now + FLAPPING_WAIT if flapping else None
    return replace(new, is_announced=True, revision=old.revision + 1, flapping_until=until), change


def on_failure(old: WatchedDocument, entry: Failed, now: int) -> Outcome:
    """Record that a document could not be read, which is never a change."""
    if old.deleted_at and not entry.version:  # an error is no sign that a page is back
        return old, None
    seen = replace(old, source_url=old.source_url or entry.url, last_seen_at=now, deleted_at=None)
    version = entry.version or (None if old.source_commit else old.blob_sha)  # a page's content still stands
    return replace(seen, parse_status="parse_failed", parse_error=entry.error, blob_sha=version), None


def on_unchanged(old: WatchedDocument, version: str) -> Outcome:
    """Record that the stored content is still current, whatever failed in between."""
    status = "ok" if old.is_announced else "ignored"
    return replace(old, blob_sha=version, parse_status=status, parse_error=None), None


def on_move(old: WatchedDocument, key: str, entry: Moved, now: int) -> Outcome:
    """Record a new path or address. No change is logged, but a new revision tells the city's notices."""
    same, _ = on_unchanged(old, entry.version)
    named = replace(same, source_key=key, source_path=entry.path, source_url=entry.url, last_seen_at=now)
    return replace(named, revision=old.revision + old.is_announced), None


def on_removal(old: WatchedDocument, now: int) -> Outcome:
    return _withdraw(replace(old, deleted_at=now))


def on_new_license(old: WatchedDocument, label: str) -> Outcome:
    before, after = {"licenseLabel": old.license_label}, {"licenseLabel": label}
    key = f"{old.source_key}:{label}"
    change = Change("license_changed", key, previous_value=before, current_value=after)
    return replace(old, license_label=label), change if old.is_announced else None


def on_new_match(document_id: int, old: Match, new: Match) -> Change | None:
    """Return the change if a document now matches another entry, or the same with another status."""
    if old.matched_program_id != new.matched_program_id:
        key = f"{document_id}:{old.matched_program_id or 'none'}:{new.matched_program_id or 'none'}"
        return Change("match_changed", key, previous_value=old, current_value=new)
    if old.status != new.status:
        key = f"{document_id}:{old.status}:{new.status}"
        return Change("match_confidence_changed", key, previous_value=old, current_value=new)
    return None


def program_changes(old: Program, new: Program) -> Iterator[Change]:
    """Yield the changes between two states of a catalog's entry."""
    key = f"{new.id}:{new.description_hash or 'no-desc'}"
    hashes = old.description_hash, new.description_hash
    if _record(old) != _record(new):
        yield Change("opensist_program_changed", key, *hashes, _record(old), _record(new))
    if old.description_hash != new.description_hash:
        yield Change("opensist_description_changed", key, *hashes)


def exact_moves(left: Mapping[str, str], arrived: Mapping[str, str]) -> dict[str, str]:
    """Return the old path of each new one, given content hashes by path. Among copies, the name decides."""
    moves: dict[str, str] = {}
    for name in (_file_name, lambda _: ""):
        waiting = defaultdict(list)
        for path in sorted(left.keys() - moves.values()):
            waiting[left[path], name(path)].append(path)
        for path, digest in arrived.items():
            if path not in moves and (candidates := waiting[digest, name(path)]):
                moves[path] = candidates.pop()
    return moves


def edited_moves(left: Mapping[str, str], arrived: Mapping[str, str]) -> dict[str, str]:
    """Return the old path of each new one, given texts by path. The most similar are paired first."""
    before, after = ({path: _word_pairs(text) for path, text in side.items()} for side in (left, arrived))
    alike = []
    for old, new in _candidate_pairs(left, arrived):
        share = 2 * len(before[old] & after[new]) / (len(before[old]) + len(after[new]) or 1)
        if share >= (MIN_SIMILARITY_UNDER_ONE_NAME if _file_name(old) == _file_name(new) else MIN_SIMILARITY):
            alike.append((_file_name(old) == _file_name(new), share, old, new))
    moves: dict[str, str] = {}
    for *_, old, new in sorted(alike, reverse=True):
        if new not in moves and old in before:
            del before[old]
            moves[new] = old
    return moves


def is_mass_removal(vanished: int, total: int) -> bool:
    """Tell whether so many documents vanishing at once is more likely a fault than the publisher's will."""
    is_all, is_half = vanished == total >= 2, vanished >= max(3, total / 2)
    return is_all or is_half or vanished >= max(10, total / 4)


def held_message(source: str, count: int, path: str, reason: str) -> str:
    """Return the line that asks the operator about a source's held documents, naming the first."""
    which = f"{count:,} documents, such as {path!r}" if count > 1 else repr(path)
    name = shlex.quote(source)
    return (
        f"held until you answer: {which} ({reason}); "
        f"if the publisher meant it, `tocsin watch confirm {name}`, else `tocsin watch dismiss {name}`"
    )


def without_held_message(error: str) -> str:
    """Return the rest of a source's error, for a page that asks about held documents itself."""
    return re.sub(r"(?s)(^|; )held until you answer: .*", "", error)


def _withdraw(old: WatchedDocument) -> Outcome:
    if not old.is_announced:
        return old, None
    change = Change("source_removed", f"{old.source_key}:{old.content_hash}", old.content_hash)
    return replace(old, is_announced=False, revision=old.revision + 1), change


def _record(program: Program) -> dict[str, object]:
    return {
        "university": program.owner,
        "programName": program.name,
        "degree": program.degree,
        "region": sorted(program.regions),
        "targetApplicantMajor": sorted(program.target_majors),
    }


def _candidate_pairs(left: Collection[str], arrived: Collection[str]) -> Iterator[tuple[str, str]]:
    is_by_name = len(left) * len(arrived) > MAX_PAIRS
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((left, arrived)):
        for path in paths:
            groups[_file_name(path) if is_by_name else ""][side].append(path)
    for olds, news in groups.values():
        if len(olds) * len(news) <= MAX_PAIRS:
            yield from product(olds, news)


def _word_pairs(text: str) -> set[int]:
    return set(map(hash, pairwise(WORDS.findall(text))))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
