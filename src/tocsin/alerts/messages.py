"""An alert, and how it reads to people and to programs."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tocsin._core.clock import to_datetime
from tocsin.alerts.news import News, Reason, timetable
from tocsin.alerts.subjects import Subject
from tocsin.notices.periods import Timespan

MAX_TEXT = 1000  # characters
MAX_TITLE = 200
LISTED = 8  # places, periods or alerts in one message

# Neither XML, a calendar nor a header can carry these, and the last ones reorder a line.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


class Alert(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    created_at: int
    subject: Subject
    reason: Reason = "new"
    changes: tuple[str, ...] = ()
    zones: dict[str, str] = {}  # names by id
    members: tuple["Alert", ...] = ()  # of a summary

    def to(self, audience: Sequence[News]) -> "Alert":
        """As these zones are told it. It names no other zone, and no place that is far from them all."""
        if not audience:
            return self
        positions = sorted({n for news in audience for n in news.places})
        # Whoever is still affected in one zone must not read that it has left them.
        followed = [news for news in audience if news.reason != "new" and (news.places or not positions)]
        subject = self.subject.at(positions) if positions else self.subject
        if not positions and (formers := [news.former for news in audience if news.former]):
            places = tuple(dict.fromkeys(place for each in formers for place in each.places))
            subject = replace(subject, title=formers[0].title, url=formers[0].url, places=places)
        return replace(
            self,
            subject=subject,
            reason=followed[0].reason if followed else "new",
            changes=tuple(dict.fromkeys(change for news in followed for change in news.changes)),
            zones={news.zone: news.zone_name for news in audience if news.zone},
        )

    @property
    def title(self) -> str:
        is_plain = self.reason in ("new", "broken", "recovered")
        is_update = self.subject.topic == "event" and self.reason in ("grown", "reduced")
        word = "Update" if is_update else self.reason.replace("_", " ").capitalize()
        return heading(self.subject, "" if is_plain else f"{word}: ")

    def body(self, root: str) -> str:
        """Plain text. `root` is the server's address, if it has one that others can reach."""
        members = [f"- {member.title}" for member in sorted(self.members, key=_urgency)]
        paragraphs = (
            " ".join(self.changes),
            "\n".join(_some(members)),
            "\n".join(details(self.subject)),
            _clipped(self.subject.text, MAX_TEXT),
            f"Zone: {', '.join(_some(list(self.zones.values())))}" if self.zones else "",
            "\n".join(filter(None, (self.link(root), self.subject.url))),
        )
        return plain("\n\n".join(filter(None, paragraphs))) or self.title

    def link(self, root: str) -> str:
        return root + self.subject.path if root and self.subject.path else ""

    def row(self) -> dict[str, Any]:
        subject, periods = self.subject, self.subject.periods
        return {
            "id": self.id,
            "created_at": to_datetime(self.created_at),
            "topic": subject.topic,
            "subject_id": subject.id,
            "reason": self.reason,
            "title": self.title,
            "changes": self.changes,
            "text": subject.text,
            "path": subject.path or None,
            "url": subject.url or None,
            "city": subject.city or None,
            "places": subject.labels,
            "start": periods[0].start if periods else None,
            "end": periods[-1].end if periods and not periods[-1].open_ended else None,
            "periods": periods,
            "categories": subject.categories,
            "kinds": subject.kinds,
            "sources": subject.sources,
            "severity": subject.size if subject.topic == "event" else None,
            "reports": int(subject.size) if subject.topic == "hotspot" else None,
            "zones": [{"id": id, "name": name} for id, name in self.zones.items()],
        }


def heading(subject: Subject, prefix: str = "") -> str:
    """An incident is named for its first place, which for a zone is the first that touches it."""
    where = ""
    if subject.topic == "incident" and (labels := subject.labels):
        where = f" \u2013 {labels[0]}" + f" and {len(labels) - 1} more" * (len(labels) > 1)
    return _clipped(" ".join(plain(f"{prefix}{subject.title}{where}").split()), MAX_TITLE)


def details(subject: Subject) -> Iterator[str]:
    """Say where and when. Places with different times get a line each."""
    labels: dict[tuple[Timespan, ...], list[str]] = {}
    for place in subject.places:
        if place.label and place.periods:
            labels.setdefault(place.periods, []).append(place.label)
    if len(labels) > 1:
        lines = [
            f"{'; '.join(_some([*dict.fromkeys(labels[periods])]))}: {timetable(periods, LISTED)}"
            for periods in sorted(labels)
        ]
        yield from _some(lines)
        return
    if subject.labels:
        yield f"Where: {'; '.join(_some(subject.labels))}"
    if periods := subject.periods:
        if subject.topic == "event":  # its records' times, which would read as a timetable
            periods = subject.gravest.periods
        yield f"When: {timetable(periods, LISTED, is_utc=subject.topic != 'incident')}"


def plain(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def _urgency(alert: Alert) -> tuple[bool, float]:
    """A message lists only the first few of a summary: what is in one's own streets, then the most severe."""
    subject = alert.subject
    return subject.topic != "incident", -subject.size if subject.topic == "event" else 0


def _some(items: list[str]) -> list[str]:
    return items if len(items) <= LISTED else [*items[:LISTED], f"and {len(items) - LISTED:,} more"]


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1].rstrip()}…"
