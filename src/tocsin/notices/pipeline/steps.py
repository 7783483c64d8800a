"""The steps of a notice, in order. Each changes the notice that it is given, and stores nothing."""

import logging
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from tocsin.errors import StoreError
from tocsin.notices import revisions, store
from tocsin.notices.document import SourceDocument
from tocsin.notices.notice import AuditEntry, Notice
from tocsin.notices.periods import local
from tocsin.notices.pipeline import map_steps, text_steps
from tocsin.notices.pipeline.text_steps import Summary
from tocsin.notices.pipeline.tools import ModelSession, Tools
from tocsin.notices.reader import Part

log = logging.getLogger(__name__)

# The names are stored in notices and shown in their audit trails.
STEPS: dict[str, Callable[[Notice, Tools], Summary]] = {
    "embedding": text_steps.embed,
    "summarize": text_steps.summarise,
    "categorize": text_steps.categorise,
    "extractLocations": text_steps.extract,
    "updates": text_steps.apply_updates,
    "geometryReuse": map_steps.reuse,
    "geocoding": map_steps.geocode,
    "outliers": map_steps.drop_outliers,
    "boundary": map_steps.keep_within_boundary,
}
FIRST_STEP = "embedding"
FIRST_PLACING_STEP = "updates"
LAST_STEP = "finalize"

_NEXT = dict(zip(STEPS, [*list(STEPS)[1:], LAST_STEP], strict=True))


def split(document: SourceDocument, key: int, tools: Tools, now: datetime) -> list[Notice]:
    """Split a document into unread notices. There is at least one, even if the reader fails."""
    whole = Part(text=document.text, markdown=document.text)
    draft = Notice(
        id="",
        document=key,
        document_id=document.id,
        city=tools.city.name,
        source=document.source,
        url=document.url,
        trust=tools.options.trust_in(document.source, document.trust),
        published=local(document.published or now, tools.city.timezone),
        is_dated=document.is_dated and bool(document.published),
        created_at=now,
        next_step=FIRST_STEP,
        part=whole,
        ready=document.ready,
        reader="" if document.ready else tools.session.name,
    )
    parts = []
    if document.ready:
        parts = [replace(whole, relevant=document.ready.relevant, informative=True)]
    elif document.text.strip():
        try:
            parts = tools.read(draft, lambda reader: reader.split(document.text, tools.context(draft)))
        except Exception as error:
            log.exception("Splitting a notice of %s failed", draft.city)
            draft.add_problem("exception", f"Splitting it failed ({type(error).__name__}); see the log.")
    return [_of_part(draft, part, whole, now) for part in parts or [whole]]


def advance(notice: Notice, tools: Tools, now: datetime) -> None:
    """Take steps until one has added to the audit trail, or only the last step is left."""
    while (name := notice.next_step) in STEPS:
        assert name
        if reason := _reason_to_stop(notice, name):
            return _stop(notice, AuditEntry("earlyExit", now, {"reason": reason}), tools)
        try:
            summary = STEPS[name](notice, tools)
        except StoreError:
            raise
        except Exception as error:
            log.exception("The step %s failed on notice %s", name, notice.id)
            notice.add_problem("exception", f"The step {name} failed ({type(error).__name__}); see the log.")
            return _stop(notice, AuditEntry(name, now, {"success": False}), tools)
        notice.next_step = _NEXT[name]
        if summary is not None:
            return notice.record(name, now, **summary)
    return None


def preview(fresh: Notice, tools: Tools) -> Notice:
    """Return a copy of an unread notice with the built-in reader's places and times. No service is asked."""
    alone = Tools(tools.city, tools.options, tools.built_in, ModelSession(None))
    draft = replace(fresh, process=[], errors=[])
    while draft.next_step != LAST_STEP:
        advance(draft, alone, draft.created_at)
    return draft


def requeue(notice: Notice) -> None:
    """Mark the steps that a notice must repeat after a change to its updates or its correction."""
    if notice.next_step is None or notice.is_read:
        notice.next_step = FIRST_PLACING_STEP if notice.is_read else FIRST_STEP


def finalise(notice: Notice, now: datetime) -> None:
    """Mark a notice as finished, and record the changes if it was being revised."""
    if before := notice.before:
        changes = list(revisions.changes(before, notice.facts, notice.revised_by))
        if not changes and (added := [each.text for each in notice.updates if each.text not in before.text]):
            changes = [revisions.Change("updated", f"It adds: “{' '.join(added)}”")]
        if changes:
            notice.revisions += (revisions.Revision(now, tuple(changes), before.text, notice.revised_by),)
    notice.record(LAST_STEP, now, shapes=len(notice.shapes), errors=len(notice.errors))
    notice.before, notice.next_step, notice.finalized_at = None, None, now


def _reason_to_stop(notice: Notice, step: str) -> str | None:
    if not notice.is_relevant:
        return "not relevant"
    if not notice.part.text.strip():
        notice.add_problem("error", "It has no text.")
        return "no text"
    needs_category = not (notice.ready or notice.part.follow_up)
    if step in ("extractLocations", FIRST_PLACING_STEP) and needs_category and not notice.categories:
        return "no category"
    return None


def _stop(notice: Notice, entry: AuditEntry, tools: Tools) -> None:
    notice.process.append(entry)
    notice.shapes = notice.unplaced = ()
    notice.periods = notice.timed(notice.stated_periods, tools.city.timezone) if notice.is_relevant else ()
    notice.next_step = LAST_STEP


def _of_part(draft: Notice, part: Part, whole: Part, now: datetime) -> Notice:
    flags = {name: getattr(part, name) for name in ("relevant", "informative", "one_of_many", "unreadable")}
    summary = flags | {"issuer": part.issuer, "length": len(part.text), "reader": draft.reader}
    # An irrelevant part keeps the whole text, so that the operator can check the verdict.
    shown = (
        part if part.text.strip() or part.relevant else replace(part, text=whole.text, markdown=whole.text)
    )
    process = [] if draft.ready else [AuditEntry("filterAndSplit", now, summary)]
    return replace(draft, id=store.new_id(), part=shown, process=process, errors=list(draft.errors))
