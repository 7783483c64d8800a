"""Takes note of subjects as they now are. In the caller's transaction it decides, remembers and enqueues."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import DAY, HOUR
from tocsin._core.sqlite import Connection
from tocsin.alerts import calendar, news, store
from tocsin.alerts import zones as quiet
from tocsin.alerts.matching import Touches, ZoneIndex, reach
from tocsin.alerts.news import News, Reason
from tocsin.alerts.store import Delivery, Followed
from tocsin.alerts.subjects import Subject
from tocsin.alerts.targets import Target
from tocsin.alerts.zones import Zone
from tocsin.notices.periods import Timespan

REMEMBERED = 30 * DAY  # past its end, since works are extended late
ALERTS_KEPT = 180 * DAY


def fingerprint(body: bytes) -> str:
    return hashlib.blake2b(body, digest_size=12).hexdigest()


class Tracker:
    def __init__(self, db: Connection, index: ZoneIndex, now: int) -> None:
        self._db, self._index, self._now = db, index, now

    def note(
        self, changed: Sequence[tuple[Subject, str]], gone: Iterable[str] = (), old_news: Collection[str] = ()
    ) -> None:
        """Take subjects with their fingerprints, and the keys of those that no longer exist.

        Zones follow the subjects whose keys are in `old_news` from now on, and are not told of them.
        """
        db, found = self._db, [subject for subject, _ in changed]
        # All is read before anything is written, since parts may have moved from any one to any other.
        kin = {each.key: [*dict.fromkeys([each.key, *self._sharing_parts(each)])] for each in found}
        inherited = {other for key, others in kin.items() for other in others if other != key}
        views = {key: store.zone_views(db, key) for key in {*kin, *inherited}}
        for (subject, mark), touches in zip(changed, self._index.touched(found), strict=True):
            known = _known(views[key] for key in kin[subject.key])
            is_regrouped = len(kin[subject.key]) > 1 or subject.key in inherited
            if subject.key in old_news:
                for id, places in touches.items():
                    store.set_view(db, subject.key, id, news.view(subject, places))
            else:
                self._tell(subject, touches, known, is_regrouped)
            self._follow(subject, mark)
        for key in gone:
            if not (followed := store.get_subject(db, key)):
                continue
            # Its words go too: they may be why it was deleted, and a resident's feed is public.
            emptied = replace(followed.subject, text="", parts=(), changed_by="")
            if key not in inherited:
                self.note([(replace(emptied, status="withdrawn", parts=_records(followed.subject)), "")])
            elif followed.subject.topic == "incident":
                store.remove_views(db, key)
                self._follow(replace(emptied, status="merged"), "")
            else:
                store.remove_subject(db, key)

    def note_scanned(self, found: Sequence[Subject], retracted: Iterable[str] = ()) -> None:
        """For hotspots and events, whose ids may drift: each keeps the id under which it was first seen."""
        changed, taken, absorbed = [], {subject.key for subject in found}, set[str]()
        for subject in found:
            kin = self._sharing_parts(subject)
            if subject.key not in kin and (free := [key for key in kin if key not in taken]):
                subject = replace(subject, id=free[0].partition(":")[2])
                taken.add(subject.key)
            mark = fingerprint(msgspec.json.encode(replace(subject, noticed_at=0)))
            if mark != store.fingerprint_of(self._db, subject.key):
                changed.append((subject, mark))
                absorbed.update(kin if subject.topic == "event" else ())
        self.note(changed, sorted({*retracted, *absorbed} - taken))

    def _sharing_parts(self, subject: Subject) -> list[str]:
        """A notice or a record is the same whenever it comes again, but ground can have another hotspot."""
        since = self._now - (0 if subject.topic == "hotspot" else REMEMBERED)
        return store.subjects_sharing_parts(self._db, subject, since)

    def _follow(self, subject: Subject, mark: str) -> None:
        now = self._now
        followed = store.get_subject(self._db, subject.key)
        if followed is None:
            followed = Followed(subject=subject, updated_at=now, changed_at=now)
        elif (old := followed.subject) != subject:
            sequence = followed.sequence + 1 + calendar.renewals(old, followed.updated_at, now)
            history = _history(followed, subject) if subject.topic == "incident" else ()
            followed = replace(followed, subject=subject, updated_at=now, sequence=sequence, history=history)
            if subject.topic == "incident" and subject.status != "merged" and news.decide(old, subject, now):
                followed = replace(followed, earlier=replace(old, text=""), changed_at=now)
        store.save_subject(self._db, followed, mark)

    def _tell(
        self, subject: Subject, touches: Touches, known: dict[str, Subject], is_regrouped: bool
    ) -> None:
        zones, told = self._index.zones, []
        for id in sorted((touches.keys() | known.keys()) & zones.keys()):
            before, view = known.get(id), news.view(subject, touches.get(id, ()))
            if each := self._news(zones[id], subject, touches, before, is_regrouped):
                told.append(each)
            # Otherwise it keeps what it was told, so that small changes add up to news.
            if each:
                store.set_view(self._db, subject.key, id, news.view(subject, each.places))
            elif before and subject.topic == "event":
                store.set_view(self._db, subject.key, id, news.remembered(before, view))
            elif before and is_regrouped:
                store.set_view(self._db, subject.key, id, view if subject.topic == "incident" else before)
        if not told:
            return
        key = store.add_alert(self._db, store.new_alert(subject, self._now, told[0].reason), told)
        audiences: dict[str, dict[str, News]] = defaultdict(dict)
        for each in told:
            if each.before or subject.is_lasting or subject.noticed_at >= zones[each.zone].created_at:
                for target in zones[each.zone].targets:
                    audiences[target][each.zone] = each
        heard: dict[str, dict[str, Subject | None]] = defaultdict(dict)
        for id in known.keys() & zones.keys():
            for target in zones[id].targets:
                heard[target][id] = known[id]
        for held in store.held_deliveries(self._db, subject.key):
            if held.target in audiences:
                self._collapse(held, subject, touches, audiences[held.target])
                heard[held.target] |= {old.zone: old.before for old in held.audience}
        for target, audience in audiences.items():
            views = filter(None, heard[target].values())
            if fresh := _unheard(subject, list(audience.values()), views, self._now):
                due_at = quiet.end_of_quiet_hours((zones[each.zone] for each in fresh), self._now)
                store.add_delivery(self._db, key, target, fresh, due_at, self._now)

    def _news(
        self,
        zone: Zone,
        subject: Subject,
        touches: Touches,
        before: Subject | None,
        is_regrouped: bool = False,
    ) -> News | None:
        places = tuple(touches.get(zone.id, ()))
        changes = news.decide(before, news.view(subject, places), self._now, is_regrouped=is_regrouped)
        if not changes:
            return None
        sentences = tuple(sentence for _, sentence in changes if sentence)
        places = subject.in_force(places, self._now)
        return News(
            zone=zone.id,
            zone_name=zone.name,
            reason=changes[0][0],
            changes=sentences,
            places=places,
            before=before,
            former=before.bare() if before and not places and changes[0][0] != "moved" else None,
        )

    def _collapse(
        self, held: Delivery, subject: Subject, touches: Touches, audience: dict[str, News]
    ) -> None:
        """A held alert gives way to one that says all that has happened since the target last heard."""
        store.update_delivery(self._db, held, state="superseded", due_at=None)
        for old in held.audience:
            audience.pop(old.zone, None)
            zone = self._index.zones.get(old.zone)
            if zone and (afresh := self._news(zone, subject, touches, old.before)):
                audience[zone.id] = afresh


def _records(subject: Subject) -> tuple[str, ...]:
    """An event keeps its parts when it is retracted, so that it is known again if its source restores it."""
    return subject.parts if subject.topic == "event" else ()


def _history(followed: Followed, subject: Subject) -> tuple[Subject, ...]:
    """Give the versions before this one. One that it merely edits is left out, as no calendar needs it."""
    *older, last = followed.versions
    if older and _is_edit(last, subject):
        return tuple(older)
    return *older, replace(last, text="", parts=())


def _is_edit(old: Subject, new: Subject) -> bool:
    """Whether the status and the places are the same, and each period overlaps the one that it replaces."""

    def outline(subject: Subject) -> list[object]:
        every = periods(subject)
        firsts = {period: n for n, period in reversed(list(enumerate(every)))}  # equal ones share an entry
        places = [(each.label, each.shape, len(each.periods)) for each in subject.places]
        return [subject.status, places, [firsts[each] for each in every]]

    def periods(subject: Subject) -> list[Timespan]:
        return [period for place in subject.places for period in place.periods]

    return outline(old) == outline(new) and all(
        one.start <= other.until and other.start <= one.until
        for one, other in zip(periods(old), periods(new), strict=True)
    )


def _known(views: Iterable[Mapping[str, Subject]]) -> dict[str, Subject]:
    by_zone: dict[str, list[Subject]] = defaultdict(list)
    for each in views:
        for zone, view in each.items():
            by_zone[zone].append(view)
    return {zone: whole for zone, several in by_zone.items() if (whole := news.combined(several))}


def _unheard(subject: Subject, audience: list[News], heard: Iterable[Subject], now: int) -> list[News]:
    """To a target that knows a subject through one zone, its reaching another is at most a follow-up."""
    known = [place for view in heard if view.status == "active" for place in view.places]
    known = [place for place in known if not place.has_lapsed(now)]
    if not known or any(each.reason != "new" for each in audience):
        return audience
    if subject.topic != "incident":
        return [
            replace(each, reason="grown", changes=(f"Now also concerns {each.zone_name}.",))
            for each in audience
        ]
    return [
        replace(each, reason="grown", changes=(news.also(added),))
        for each in audience
        if (added := news.beyond(known, news.view(subject, each.places).places))
    ]


def catch_up_zone(
    db: Connection, zone: Zone, outline: BaseGeometry, now: int, old_targets: Sequence[str]
) -> None:
    """Tell a new or edited zone, and each target that is new to it, of what is going on there.

    What is already over, as an earthquake is, enters the zone's feeds and is sent to nobody.
    """
    knew = store.pop_zone_views(db, zone.id)
    current = [
        followed.subject
        for topic in ("event", "hotspot", "incident")
        for followed in store.current_subjects(db, topic, now, reach(zone, outline))
        if followed.subject.status != "merged"
    ]
    for subject, touches in zip(current, ZoneIndex([zone], [outline]).touched(current), strict=True):
        view = news.view(subject, places := subject.in_force(touches.get(zone.id, ()), now))
        before, is_on = knew.get(subject.key), bool(news.decide(None, view, now))
        is_new = before is None or before.status != "active"
        if is_new and subject.topic != "incident":
            # It may have ended since the last scan, so the next one decides.
            if is_on:
                store.outdate_subject(db, subject.key)
            continue
        if is_on or (places and before):
            store.set_view(db, subject.key, zone.id, view)
        if not is_on:
            continue
        told = News(zone=zone.id, zone_name=zone.name, reason="new", places=places)
        key = store.add_alert(db, store.new_alert(subject, now), [told]) if is_new else None
        for target in zone.targets if view.is_lasting else ():
            if is_new or target not in old_targets:
                heard = _heard_by(db, target, subject.key, zone.id)
                is_repeat = heard and subject.topic != "incident"
                if not is_repeat and (fresh := _unheard(subject, [told], heard, now)):
                    key = key or store.add_alert(db, store.new_alert(subject, now), [told])
                    store.add_delivery(db, key, target, fresh, quiet.end_of_quiet_hours([zone], now), now)


def _heard_by(db: Connection, target: str, subject: str, but_zone: str) -> list[Subject]:
    """Give what a target knows of a subject through its other zones."""
    views = store.zone_views(db, subject)
    others = store.zones_by_ids(db, [id for id, view in views.items() if id != but_zone and view.places])
    return [views[zone.id] for zone in others if target in zone.targets]


def announce(db: Connection, subject: Subject, reason: Reason, targets: Sequence[Target], now: int) -> None:
    """An alert that belongs to no zone."""
    if targets:
        key = store.add_alert(db, store.new_alert(subject, now, reason))
        for target in targets:
            store.add_delivery(db, key, target.id, [], now, now)


def prune(db: Connection, now: int) -> None:
    store.remove_ended_subjects(db, now - REMEMBERED)
    store.remove_old_alerts(db, now - ALERTS_KEPT)


# JOINED: Sources that stay broken, and their recovery.


GRACE = HOUR


class SourceCondition(NamedTuple):
    id: str
    title: str
    state: Literal["working", "broken", "unknown"]
    tried_at: int
    detail: str
    path: str


def track_outages(
    db: Connection, conditions: Iterable[SourceCondition], targets: Sequence[Target], now: int
) -> None:
    """A source stays broken if it fails again an hour or more after it first did."""
    rows = db.execute("SELECT name, since, is_told FROM source_outages")
    outages = {name: (since, is_told) for name, since, is_told in rows}
    for each in conditions:
        since, is_told = outages.get(each.id, (None, False))
        if each.state == "broken" and since is None:
            db.execute("INSERT INTO source_outages VALUES (?, ?, false)", [each.id, each.tried_at])
        elif each.state == "broken" and not is_told and targets and each.tried_at - since >= GRACE:
            db.execute("UPDATE source_outages SET is_told = true WHERE name = ?", [each.id])
            announce(db, _outage_subject(each, "keeps failing", each.detail), "broken", targets, now)
        elif each.state == "working" and since is not None:
            db.execute("DELETE FROM source_outages WHERE name = ?", [each.id])
            if is_told:
                announce(db, _outage_subject(each, "works again", ""), "recovered", targets, now)


def _outage_subject(condition: SourceCondition, verb: str, text: str) -> Subject:
    title = f"{condition.title} {verb}"
    return Subject(topic="source", id=condition.id, title=title, text=text, path=condition.path)
