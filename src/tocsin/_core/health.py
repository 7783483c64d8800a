"""The words for a source's health, which feeds, watched sources, pages, alerts and `doctor` all share."""

from typing import Literal

# How an attempt to read a source ended. These words are stored.
Outcome = Literal[
    "live",  # it brought something new or, for a watched source, was read without a fault
    "quiet",  # it answered, and had nothing new
    "partial",  # some of it failed, and will be tried again
    "stale",  # the provider has stopped publishing, or nobody has polled it for a while
    "rate_limited",  # the provider asked Tocsin to wait
    "failing",
]
# A source's state is the outcome of its last attempt, or the reason why there is none to go by.
State = Literal[Outcome, "waiting", "paused", "offline", "off", "not_configured"]
# How much a state, or any other finding of `doctor`, should worry the operator.
Verdict = Literal["ok", "unused", "warning", "fault"]

WORKING: tuple[State, ...] = ("live", "quiet", "partial")  # these end an outage
BROKEN: tuple[State, ...] = ("stale", "rate_limited", "failing")  # these begin or prolong one
UNUSED: tuple[State, ...] = ("off", "not_configured")


def verdict(state: State) -> Verdict:
    """Return how much a source in this state should worry the operator."""
    if state == "failing":
        return "fault"
    if state == "partial" or state in BROKEN:
        return "warning"
    return "unused" if state in UNUSED else "ok"
