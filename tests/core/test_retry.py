import pytest

from tocsin._core.retry import Backoff, Pacer, RateLimit, parse_retry_after, retry
from tocsin.errors import FeedError, InputError, RateLimitError


def failing(*errors):
    """Return a function that raises each of these errors once, and then succeeds."""
    left = list(errors)

    def call():
        if left:
            raise left.pop(0)
        return "done"

    return call


def is_feed_error(error):
    return isinstance(error, FeedError)


def test_delays_grow_to_a_limit_however_many_failures_there_were():
    backoff = Backoff(5.0, 100, factor=3.0)
    assert [backoff.delay(n) for n in (1, 2, 3, 4, 10**6)] == [5, 15, 45, 100, 100]


def test_retry_after_replaces_the_delay_up_to_its_own_limit():
    errors = [RateLimitError("slow down", seconds) for seconds in (None, 2, 500, 5000)]
    assert [Backoff(5, 100).delay(2, error) for error in errors] == [10, 2, 100, 100]
    patient = Backoff(5, 100, longest_retry_after=1000)
    assert [patient.delay(2, error) for error in errors] == [10, 2, 500, 1000]


def test_jitter_only_ever_adds():
    delays = {Backoff(10, 100, jitter=0.5).delay() for _ in range(50)}
    assert len(delays) > 1 and min(delays) >= 10 and max(delays) <= 15


@pytest.mark.parametrize(
    ("header", "seconds"), [("120", 120), ("0", 1), ("9" * 400, 86400), ("", None), ("-1", None), ("²", None)]
)
def test_a_retry_after_header_is_read_within_bounds(header, seconds):
    assert parse_retry_after(header) == seconds


def test_a_call_is_repeated_after_each_delay_until_it_succeeds():
    sleeps, call = [], failing(FeedError("a"), RateLimitError("b", 7), FeedError("c"))
    assert retry(call, Backoff(1, 60), when=is_feed_error, sleep=sleeps.append) == "done"
    assert sleeps == [1, 7, 4]


@pytest.mark.parametrize(
    ("delays", "limits", "expected"),
    [((5, 15), {}, [5, 15]), (Backoff(1, 60), {"attempts": 2}, [1]), (Backoff(1, 60), {"within": 0}, [])],
)
def test_the_last_error_is_raised_at_each_limit(delays, limits, expected):
    sleeps, call = [], failing(*(FeedError(str(n)) for n in range(9)))
    with pytest.raises(FeedError, match=str(len(expected))):
        retry(call, delays, when=is_feed_error, sleep=sleeps.append, **limits)
    assert sleeps == expected


def test_another_error_or_an_interrupted_sleep_ends_the_retries():
    def interrupted(_):
        raise InterruptedError

    with pytest.raises(InputError):
        retry(failing(InputError("wrong")), (0,), when=is_feed_error)
    with pytest.raises(InterruptedError):
        retry(failing(FeedError("down")), (1,), when=lambda _: True, sleep=interrupted)


def test_requests_queue_for_each_service_separately(clock):
    sleeps = []
    pacer = Pacer(clock, sleeps.append)
    for key, interval in (("a", 5), ("a", 5), ("b", 5), ("a", 2)):
        pacer.wait(key, interval)
    assert sleeps == [5, 7]
    assert [pacer.reserve("a", 5, longest=11), pacer.reserve("a", 5, longest=12)] == [None, 12]
    clock.now += 60
    pacer.finish("a")
    assert (pacer.reserve("a", 5), pacer.reserve("b", 5)) == (5, 0)


def test_a_pause_runs_out(clock):
    pacer = Pacer(clock)
    pacer.pause("a", 60)
    clock.now += 45
    assert (pacer.paused_for("a"), pacer.paused_for("b")) == (15, 0)
    clock.now += 45
    assert pacer.paused_for("a") == 0


def test_the_allowance_refills_goes_by_subscriber_and_forgets_the_quietest():
    limit = RateLimit(2, max_addresses=3)
    waits = [limit.acquire("192.0.2.1", now) for now in (0, 0, 0, 15, 30, 30)]
    assert waits == pytest.approx([0, 0, 30, 15, 0, 30])
    assert limit.acquire("::ffff:192.0.2.1", 30)
    assert [bool(limit.acquire(f"2001:db8::{host}", 30)) for host in range(3)] == [False, False, True]
    assert not limit.acquire("2001:db8:0:1::", 30)
    assert not limit.acquire("192.0.2.2", 30)
    assert limit.acquire("2001:db8::", 30)
    assert not limit.acquire("192.0.2.1", 30)
    assert [bool(limit.acquire("192.0.2.1", 10_000)) for _ in range(3)] == [False, False, True]


def test_asking_whether_an_allowance_is_spent_spends_nothing():
    limit = RateLimit(1)
    assert not limit.is_spent("192.0.2.1", 0) and not limit.acquire("192.0.2.1", 0)
    assert [limit.is_spent("192.0.2.1", now) for now in (0, 59, 60)] == [True, True, False]
    assert not RateLimit(0).acquire("192.0.2.1", 0) and not RateLimit(0).is_spent("192.0.2.1", 0)
