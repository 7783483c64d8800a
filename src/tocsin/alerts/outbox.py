"""Sends what is due to one target. An alert leaves the outbox only after the target has taken it."""

from collections.abc import Callable, Sequence

from tocsin._core.clock import DAY, HOUR, MINUTE, Clock
from tocsin._core.sqlite import Connection, Database
from tocsin.alerts import store, zones
from tocsin.alerts.messages import Alert
from tocsin.alerts.news import News
from tocsin.alerts.store import Delivery
from tocsin.alerts.subjects import Subject
from tocsin.alerts.targets import Target
from tocsin.errors import FeedError, RateLimitError

FIRST_RETRY, LONGEST_RETRY = 5, 30 * MINUTE
PATIENCE = 3 * DAY  # after which only a person can have it tried again
BURST_WINDOW = 15 * MINUTE
MAX_SUMMARISED = 500


def retry_delay(attempts: int, asked: float | None = None) -> int:
    return int(max(min(FIRST_RETRY * 3 ** min(attempts - 1, 20), LONGEST_RETRY), min(asked or 0, 6 * HOUR)))


def drain(database: Database, target: Target, send: Callable[[Alert], None], clock: Clock) -> tuple[int, str]:
    """Stops at the first fault. Gives the number sent and that fault. One caller at a time for a target."""
    sent = 0
    while True:
        with database.writing() as db:
            if not (planned := _plan(db, target, clock())):
                return sent, ""
        for delivery in planned:
            with database.writing() as db:
                # Counted beforehand: after a kill it may have arrived, so nothing may replace it.
                if not store.begin_attempt(db, delivery, clock()):
                    continue
                alert = store.get_alert(db, delivery.alert).to(delivery.audience)
            try:
                send(alert)
            except Exception as error:
                with database.writing() as db:
                    return sent, _put_off(db, delivery, error, clock())
            with database.writing() as db:
                store.update_delivery(db, delivery, state="sent", due_at=None, sent_at=clock(), error=None)
                if not sent:  # the target is back, so nothing need wait out its delay
                    store.make_due(db, clock(), state="pending", target=target.id)
            sent += 1


def fault_of(error: Exception) -> str:
    """Word a failed attempt. Only our own errors are sure not to repeat the target's address."""
    return str(error) if isinstance(error, FeedError) else f"unexpected {type(error).__name__}"


def _put_off(db: Connection, delivery: Delivery, error: Exception, now: int) -> str:
    fault = fault_of(error)
    asked = error.retry_after if isinstance(error, RateLimitError) else None
    wait = retry_delay(delivery.attempts + 1, asked)
    is_hopeless = now - (delivery.first_tried_at or now) >= PATIENCE
    if asked:  # it means all its messages
        store.postpone_target(db, delivery.target, now + retry_delay(1, asked))
    state, due_at = ("failed", None) if is_hopeless else ("pending", now + wait)
    store.update_delivery(db, delivery, state=state, due_at=due_at, error=fault, is_forced=False)
    return fault


def _plan(db: Connection, target: Target, now: int) -> list[Delivery]:
    """What may be sent now, in order."""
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
    """What is due, outside quiet hours, still wanted, and not behind an earlier alert on its subject."""
    unsettled = _threaded(db, store.waiting_deliveries(db, target.id))
    named = store.zones_by_ids(db, list({news.zone for each in unsettled for news in each.audience}))
    asking = {zone.id: zone for zone in named if target.id in zone.targets}
    ready: list[Delivery] = []
    waiting: dict[str, int] = {}
    for each in unsettled:
        due_at = each.due_at
        if due_at <= now and not each.is_forced:
            theirs = [asking[news.zone] for news in each.audience if news.zone in asking]
            if each.audience and not theirs and not _is_summary(each):
                store.update_delivery(db, each, state="superseded", due_at=None)
                continue
            release = zones.end_of_quiet_hours(theirs, now)
            if (due_at := max(release, waiting.get(each.thread, now))) > now:
                store.update_delivery(db, each, state="held" if release > now else "pending", due_at=due_at)
        if due_at > now:
            waiting[each.thread] = due_at
        else:
            ready.append(each)
    return ready


def _threaded(db: Connection, unsettled: Sequence[Delivery]) -> list[Delivery]:
    """Summaries come first, and a follow-up to one of their members queues behind them."""
    within: dict[str, str] = {}
    threaded = []
    for each in sorted(unsettled, key=lambda each: not _is_summary(each)):
        members = store.get_alert(db, each.alert).members if _is_summary(each) else ()
        about = [each.subject, *(member.subject.key for member in members)]
        thread = next((within[key] for key in about if key in within), each.subject)
        within |= dict.fromkeys(about, thread)
        threaded.append(each._replace(thread=thread))
    return threaded


def _is_summary(delivery: Delivery) -> bool:
    return delivery.subject.startswith("summary:")


def _summarise(db: Connection, many: Sequence[Delivery], target: Target, now: int) -> None:
    members = [store.get_alert(db, each.alert).to(each.audience) for each in many]
    subject = Subject(
        topic="summary", id=members[0].id, title=f"{len(members):,} alerts", path="/zones/alerts"
    )
    names = {id: name for member in members for id, name in member.zones.items()}
    audience = [News(zone=id, zone_name=name, reason="new") for id, name in names.items()]
    store.add_delivery(
        db, store.add_alert(db, store.new_alert(subject, now, members=members)), target.id, audience, now, now
    )
    for each in many:
        store.update_delivery(db, each, state="superseded", due_at=None, error=None)
