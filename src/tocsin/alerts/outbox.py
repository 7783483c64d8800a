"""Sends a target the alerts that are due. An alert leaves the outbox only after the target has taken it."""

from collections.abc import Callable, Sequence

from tocsin._core.clock import DAY, HOUR, MINUTE, Clock
from tocsin._core.retry import Backoff
from tocsin._core.sqlite import Connection, Database
from tocsin.alerts import store, zones
from tocsin.alerts.messages import Alert, News
from tocsin.alerts.store import Delivery
from tocsin.alerts.subjects import Subject
from tocsin.alerts.zones import Target
from tocsin.errors import FeedError, RateLimitError

BACKOFF = Backoff(5, 30 * MINUTE, factor=3, longest_retry_after=6 * HOUR)
GIVE_UP_AFTER = 3 * DAY  # then only `tocsin alerts retry` sends it
BURST_WINDOW = 15 * MINUTE
MAX_SUMMARISED = 500


def send_due(
    database: Database, target: Target, send: Callable[[Alert], None], clock: Clock
) -> tuple[int, str]:
    """Send until nothing is due or an attempt fails. Return the number sent and the error, if any.

    Only one caller at a time may send to a target.
    """
    sent = 0
    while True:
        with database.writing() as db:
            if not (planned := _next_batch(db, target, clock())):
                return sent, ""
        for delivery in planned:
            with database.writing() as db:
                # The attempt is counted first: after a kill it may have arrived, so nothing may replace it.
                if not store.begin_attempt(db, delivery, clock()):
                    continue
                alert = store.get_alert(db, delivery.alert).for_audience(delivery.audience)
            try:
                send(alert)
            except Exception as error:
                with database.writing() as db:
                    return sent, _record_failure(db, delivery, error, clock())
            with database.writing() as db:
                store.update_delivery(db, delivery, state="sent", due_at=None, sent_at=clock(), error=None)
                if not sent:  # the target is back, so nothing need wait out its delay
                    store.make_due(db, clock(), state="pending", target=target.id)
            sent += 1


def describe_error(error: Exception) -> str:
    """Word a failed attempt. Only Tocsin's own errors are sure not to repeat the target's URL."""
    return str(error) if isinstance(error, FeedError) else f"unexpected {type(error).__name__}"


def _record_failure(db: Connection, delivery: Delivery, error: Exception, now: int) -> str:
    """Schedule the next attempt, or give up. Return the error in words."""
    due_at: int | None = now + int(BACKOFF.delay(delivery.attempts + 1))
    if now - (delivery.first_tried_at or now) >= GIVE_UP_AFTER:
        due_at = None
    state, description = "failed" if due_at is None else "pending", describe_error(error)
    store.update_delivery(db, delivery, state=state, due_at=due_at, error=description, is_forced=False)
    if isinstance(error, RateLimitError):  # Retry-After applies to all of the target's messages
        store.postpone_target(db, delivery.target, now + int(BACKOFF.delay(1, error)))
    return description


def _next_batch(db: Connection, target: Target, now: int) -> list[Delivery]:
    """Return the deliveries to send now, in order. Those past the target's burst are held or summarised."""
    ready = _ready(db, target, now)
    if forced := [each for each in ready if each.is_forced]:
        return forced
    room = len(ready)
    if target.burst and ready:
        recent = store.sent_since(db, target.id, now - BURST_WINDOW)
        if (room := target.burst - len(recent)) <= 0:
            for each in ready:
                store.update_delivery(db, each, state="held", due_at=recent[-target.burst] + BURST_WINDOW)
            return []
        singles = [each for each in ready if not _is_summary(each)]
        if len(singles) > room:
            for start in range(0, len(singles), MAX_SUMMARISED):
                _summarise(db, singles[start : start + MAX_SUMMARISED], target, now)
            ready = _ready(db, target, now)
    # The least tried first, so that one message which is always refused keeps back no other subject's.
    tries = {each.thread: each.attempts for each in reversed(ready)}
    return sorted(ready, key=lambda each: tries[each.thread])[:room]


def _ready(db: Connection, target: Target, now: int) -> list[Delivery]:
    """Return what is due, outside quiet hours, still wanted, and not behind an earlier alert."""
    waiting = _with_threads(db, store.waiting_deliveries(db, target.id))
    named = store.zones_by_ids(db, list({news.zone for each in waiting for news in each.audience}))
    served = {zone.id: zone for zone in named if target.id in zone.targets}
    ready: list[Delivery] = []
    blocked_until: dict[str, int] = {}
    for each in waiting:
        due_at = each.due_at
        if due_at <= now and not each.is_forced:
            its_zones = [served[news.zone] for news in each.audience if news.zone in served]
            if each.audience and not its_zones and not _is_summary(each):
                store.update_delivery(db, each, state="superseded", due_at=None)
                continue
            release = zones.end_of_quiet_hours(its_zones, now)
            if (due_at := max(release, blocked_until.get(each.thread, now))) > now:
                store.update_delivery(db, each, state="held" if release > now else "pending", due_at=due_at)
        if due_at > now:
            blocked_until[each.thread] = due_at
        else:
            ready.append(each)
    return ready


def _with_threads(db: Connection, waiting: Sequence[Delivery]) -> list[Delivery]:
    """Put summaries first, and put a follow-up to one of their members in that summary's thread."""
    within: dict[str, str] = {}
    threaded = []
    for each in sorted(waiting, key=lambda each: not _is_summary(each)):
        members = store.get_alert(db, each.alert).members if _is_summary(each) else ()
        about = [each.subject, *(member.subject.key for member in members)]
        thread = next((within[key] for key in about if key in within), each.subject)
        within |= dict.fromkeys(about, thread)
        threaded.append(each._replace(thread=thread))
    return threaded


def _is_summary(delivery: Delivery) -> bool:
    return delivery.subject.startswith("summary:")


def _summarise(db: Connection, many: Sequence[Delivery], target: Target, now: int) -> None:
    """Replace many deliveries with one summary that holds their alerts."""
    members = [store.get_alert(db, each.alert).for_audience(each.audience) for each in many]
    title = f"{len(members):,} alerts"
    subject = Subject(topic="summary", id=members[0].id, title=title, path="/zones/alerts")
    names = {id: name for member in members for id, name in member.zones.items()}
    audience = [News(zone=id, zone_name=name, reason="new") for id, name in names.items()]
    summary = store.add_alert(db, store.new_alert(subject, now, members=members))
    store.add_delivery(db, summary, target.id, audience, now, now)
    for each in many:
        store.update_delivery(db, each, state="superseded", due_at=None, error=None)
