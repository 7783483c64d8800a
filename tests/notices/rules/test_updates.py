"""What a text says has become of a disruption. Notices are published on Monday 2 March 2026, at 08:00."""

from functools import cache

import pytest

from tests.notices.rules.examples import cases, context, read
from tocsin.notices.rules import amendments
from tocsin.notices.rules.builtin import BuiltinReader

OAK = "Oak Street between 1st Avenue and 2nd Avenue"
ELM = "Elm Street between 3rd Avenue and 4th Avenue"
CLOSURE = f"{OAK} will be closed on March 10 from 9am to 5pm for paving."
TWO_DAYS = f"{OAK} will be closed on March 10 and March 12 from 9am to 5pm for paving."
TWO_STREETS = f"{OAK} and {ELM} will be closed on March 10 from 9am to 5pm."
EACH_ITS_DAY = f"{OAK} is closed on March 10, 9am-5pm. {ELM} is closed on March 11, 9am-5pm."
DAILY = f"{OAK} is closed March 9-11, 9am-5pm daily."
UNDER_WAY = f"{OAK} is closed from March 1 at 7am until March 6 at 5pm for repairs."
NO_WATER = f"Water is off on {OAK} from March 1 at 7am until March 4 at 5pm."
FAIR = f"{OAK} will be closed on March 10 from 9am to 5pm for the spring street fair."
BULGARIAN = "Ул. „Дъб“ между ул. „Рила“ и ул. „Пирин“ се затваря на 10 март от 9:00 до 17:00 ч. за ремонт."

AS_PLANNED = "Oak 10 09:00-17:00"


def summary(extraction):
    """The status, then each place by its name's first word with its periods, in March unless stated."""

    def period(start, end):
        if not end:
            return f"{day(start)} {start:%H:%M}-open"
        return f"{day(start)} {start:%H:%M}-{'' if end.date() == start.date() else f'{day(end)} '}{end:%H:%M}"

    def day(moment):
        return f"{moment.day}" if moment.month == 3 else f"{moment.day}/{moment.month}"

    def site(each):
        name = each.place.label.removeprefix("Ул. ").removeprefix("ул. ").split()[0].strip("„“")
        periods = ", ".join(period(p.start, p.end) for p in each.periods or extraction.periods)
        return f"{name} {periods}".strip()

    doubt = "?" if any("not clear" in problem for problem in extraction.problems) else ""
    return f"{extraction.status}{doubt}: {'; '.join(dict.fromkeys(map(site, extraction.sites)))}"


@cache
def reading(text, language="en", **others):
    ((_, _, extraction),) = read(text, context(language, **others))
    return extraction


def everywhere(notice, sentence, language="en"):
    """The readings of a sentence under a notice, above it, and as a follow-up of its own."""
    texts = [f"{notice} {sentence}", f"{notice}\n\n{sentence}", f"{sentence}\n\n{notice}"]
    followed = amendments.apply_follow_up(reading(notice, language), sentence, context(language), notice)
    return {summary(followed), *(summary(reading(text, language)) for text in texts)}


@pytest.mark.parametrize(
    "sentence",
    [
        "Bus line 15 is cancelled during the closure.",
        "Garbage pickup is canceled that day.",
        "Route 15 trips on March 11 have been cancelled.",
        "Garbage and recycling collection is postponed to March 11.",
        "Trash pickup will be moved to Thursday.",
        "Due to the closure, the yoga class is cancelled.",
        "Because of the work the farmers market is cancelled.",
        "The farmers market is cancelled that day.",
        "We have cancelled all swimming lessons.",
        "Bus 15 cannot get through. It is cancelled.",
        "Parking permits are revoked for the duration.",
        "The school bus will not be running, and classes are called off.",
        "In case of snow, the work will be cancelled.",
        "If it rains, the work will be postponed to March 17.",
        "The work will be rescheduled for March 17 if it rains.",
        "Should it snow, paving is cancelled.",
        "The work will be cancelled in heavy rain.",
        "Work is cancelled when the temperature is below freezing.",
        "Rain is forecast. In that case the closure will be called off.",
        "The work may be cancelled or postponed at short notice.",
        "This activity is weather dependent and may be rescheduled or extended.",
        "The closure could be extended until March 12.",
        "The city reserves the right to cancel the work.",
        "Residents have asked for the closure to be cancelled.",
        "We will tell you if the work has been cancelled.",
        "Unless cancelled, the work starts on time.",
        "The work will not be cancelled.",
        "The closure has not been postponed.",
        "The work won't be called off.",
        "The work isn't cancelled.",
        "No work has been cancelled.",
        "There are no plans to cancel the work.",
        "Rumours that the work is cancelled are false.",
        "Has the work been cancelled? No.",
        "Last year's closure was cancelled.",
        "The work was postponed twice in 2025.",
        "The February 10 closure was cancelled.",
        "Cancellations will be posted online.",
        "Any cancellation will be announced by text message.",
        "See our cancellation policy.",
        "Work will not take place during rush hour.",
        "The postponed work is expected to be noisy.",
        "The street will be reopened when the work is complete.",
        "Design work is complete.",
        "The sidewalk has reopened.",
        "Parking is suspended.",
        "The 15 is cancelled.",
        "The transit agency has cancelled line 15.",
        "During the closure garbage pickup is cancelled.",
        "Due to the paving bus 15 is cancelled.",
        "The work will be cancelled only in an emergency.",
        "We do not think the work will be cancelled.",
        "An earlier closure was cancelled because of snow.",
        "The work was cancelled in January because of ice.",
        "Thank you for your patience while this work is completed.",
        "Cancel",
        "Cancellation due to weather is possible.",
        "The work has not actually been cancelled.",
        "The work could well be postponed.",
        "Neighbors asked that the closure be postponed.",
        "Heavy rain cancels.",
        "Outages postponed for weather are usually held the next day.",
        "Rain will cause the work to be postponed to March 11.",
        "Rain cancels the work.",
        "Any work that is cancelled will be rescheduled.",
        "Work cancelled due to weather will be moved to the next dry day.",
        "After the street is reopened, parking rules apply again.",
        "You will not need a permit.",
        "Garbage pickup is postponed. A new date will be announced.",
        "The work may be delayed by rain. A new date will be announced.",
        "Bus 15 on Elm Street is cancelled during the closure.",
        "Elm Street is open.",
        "Oak Street between 3rd Avenue and 4th Avenue is open.",
        "Water service will not be interrupted.",
        "Cancelled: garbage pickup",
    ],
)
def test_a_sentence_about_something_else_or_not_a_fact_changes_nothing(sentence):
    assert everywhere(CLOSURE, sentence) == {f"active: {AS_PLANNED}"}


@pytest.mark.parametrize(
    "sentence",
    [
        "Cancelled",
        "CANCELED!",
        "**Cancelled**",
        "Status: cancelled",
        "Update: cancelled.",
        "Update March 2: this closure is cancelled.",
        "Cancelled due to snow.",
        "This work has been called off.",
        "This notice has been withdrawn.",
        "The paving will not go ahead.",
        "The closure is no longer needed.",
        "We have cancelled the closure.",
        "We have had to cancel this work.",
        "We regret that the work is cancelled; call us if you have questions.",
        "Because of Monday's fire on Pine Street, the closure has been cancelled.",
        "Due to snow the work is cancelled.",
        "The March 10 closure is cancelled.",
        "Tuesday's work is cancelled.",
        "The Oak Street closure has been canceled, and buses will run as usual.",
        "The work was cancelled on March 1.",
        "The work, which was to take a day, has been cancelled.",
        "Notice of cancellation",
        "The city has cancelled the work.",
        "The contractor cancelled the paving.",
        "This event has been cancelled.",
        "The water bureau has called off the paving planned for March 10.",
        "The work is cancelled as snow is expected.",
        "The street will not be closed after all.",
        "The work is off.",
        "The work was cancelled today.",
        "The detour and closure are cancelled.",
        "Please note that the road closure will no longer take place.",
        "The city cancels the closure.",
        "Dear residents, the plan has been dropped.",
        "We have had to call this off.",
        "The closure, which had been planned for March 10, was cancelled.",
        "Oak Street will not be closed on March 10.",
        "Update: the road will remain open on March 10.",
        "We no longer need to close the road.",
        "Crews will not need the closure.",
        "The city has decided not to go ahead with the work.",
        "We have made the difficult decision to cancel this work.",
    ],
)
def test_a_stated_cancellation_of_the_work_cancels(sentence):
    assert everywhere(CLOSURE, sentence) == {f"cancelled: {AS_PLANNED}"}


@pytest.mark.parametrize(
    "text",
    [
        f"Cancelled: {CLOSURE}",
        f"[CANCELLED] Spring paving\n\n{CLOSURE}",
        f"# CANCELLED - Bus detour and paving\n\n{CLOSURE}",
        f"Spring paving (cancelled)\n\n{CLOSURE}",
        f"Spring paving - CANCELLED\n\n{CLOSURE}",
        f"CANCELLED: Tuesday. March 10 - {OAK} will be closed from 9am to 5pm.",
        f"CANCELLED Spring paving\n\n{CLOSURE}",
        f"Spring paving\n\nCancelled\n\n{CLOSURE}",
        f"{FAIR} The fair has been cancelled.",
        f"{FAIR} The event is called off.",
        f"The yoga class on {OAK} on March 10 from 9am to 5pm is cancelled.",
        f"Garbage pickup on {OAK} on March 10, 9am-5pm. The pickup has been cancelled.",
        f"The closure of {OAK} on March 10, 9am-5pm, is cancelled. We will write again by March 20.",
        f"Cancellation of the closure of {OAK} on March 10 from 9am to 5pm",
        f"{OAK} was to be closed on March 10 from 9am to 5pm, but this has been cancelled.",
    ],
)
def test_a_banner_or_the_notices_own_subject_cancels(text):
    assert summary(reading(text)) == f"cancelled: {AS_PLANNED}"


@pytest.mark.parametrize(
    ("notice", "sentence", "expected"),
    [
        # One of two.
        (TWO_DAYS, "The March 12 closure is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "March 12 is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "Cancelled: March 12", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "Thursday's work has been called off.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "The second date is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "The work on March 12 is postponed.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "March 12 is cancelled, but March 10 goes ahead.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "There will be no closure on March 12.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "Due to rain work on March 12 is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_STREETS, "The Elm Street part of the work is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_DAYS, "Both dates are cancelled.", f"cancelled: {AS_PLANNED}, 12 09:00-17:00"),
        (TWO_STREETS, "The Elm Street closure is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_STREETS, "The Elm closure is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_STREETS, "Elm: cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_STREETS, f"Work on {ELM} has been cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (TWO_STREETS, "Elm Street will no longer be closed.", f"partly_cancelled: {AS_PLANNED}"),
        (EACH_ITS_DAY, "The closure on March 11 is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (
            UNDER_WAY,
            "The closure on March 4 is cancelled.",
            "partly_cancelled: Oak 1 07:00-4 00:00, 5 00:00-6 17:00",
        ),
        # What cannot be told apart is left to a person.
        (CLOSURE, "The farmers market is cancelled.", f"active?: {AS_PLANNED}"),
        (CLOSURE, "Work on the new library has been cancelled.", f"active?: {AS_PLANNED}"),
        (CLOSURE, "Part of the work is cancelled.", f"active?: {AS_PLANNED}"),
        (CLOSURE, "The water shutoff is cancelled.", f"active?: {AS_PLANNED}"),
        (CLOSURE, "Paving is cancelled, but the street remains closed.", f"active?: {AS_PLANNED}"),
        (CLOSURE, "The work has been delayed.", f"active?: {AS_PLANNED}"),
        (CLOSURE, "Update: the contractor asked to start on March 17.", f"active?: {AS_PLANNED}"),
        # A new day.
        (CLOSURE, "This work has been postponed to March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Rescheduled to March 17", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Rescheduled for Tuesday, March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Postponed until March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Postponed due to rain until March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Postponed by one week.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The work has been pushed back a week.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "POSTPONED - new date March 17", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "We've rescheduled this for March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Work will begin on March 17, not March 10.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "It will not happen on March 10 but on March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "New date: March 17", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Now March 17", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Update: the work will take place on March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "City reschedules paving for March 17", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The new date is March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The date has changed to March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The closure has been moved from March 10 to March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The work will now take place on March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The work will take place on March 17 instead.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "The work is postponed. It will now be on March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "March 10 is cancelled and rescheduled for March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Update, March 2: postponed to March 17.", "rescheduled: Oak 17 09:00-17:00"),
        (CLOSURE, "Postponed to Thursday.", "rescheduled: Oak 12 09:00-17:00"),
        (CLOSURE, "Brought forward to Monday.", "rescheduled: Oak 9 09:00-17:00"),
        (CLOSURE, "The work has been moved up to March 5.", "rescheduled: Oak 5 09:00-17:00"),
        (CLOSURE, "Postponed to March 17, 10am to 2pm.", "rescheduled: Oak 17 10:00-14:00"),
        (CLOSURE, "Postponed to March 17-18.", "rescheduled: Oak 17 09:00-17:00, 18 09:00-17:00"),
        (CLOSURE, "The hours have changed to 10am-2pm.", "rescheduled: Oak 10 10:00-14:00"),
        (CLOSURE, "The work will now start at 11am.", "rescheduled: Oak 10 11:00-17:00"),
        (DAILY, "Postponed to March 16.", "rescheduled: Oak 16 09:00-17:00, 17 09:00-17:00, 18 09:00-17:00"),
        (
            TWO_DAYS,
            "The March 12 closure is moved to March 19.",
            f"rescheduled: {AS_PLANNED}, 19 09:00-17:00",
        ),
        (
            TWO_STREETS,
            "Work on Elm Street is put off to March 17.",
            f"rescheduled: {AS_PLANNED}; Elm 17 09:00-17:00",
        ),
        (EACH_ITS_DAY, "Postponed to March 17.", "rescheduled: Oak 17 09:00-17:00; Elm 18 09:00-17:00"),
        (CLOSURE, f"The closure has been moved to {ELM}.", "active: Elm 10 09:00-17:00"),
        # No new day.
        (CLOSURE, "Postponed", "postponed: Oak"),
        (CLOSURE, "This work has been postponed until further notice.", "postponed: Oak"),
        (CLOSURE, "The closure is postponed indefinitely.", "postponed: Oak"),
        (CLOSURE, "The work is postponed until April.", "postponed: Oak"),
        (CLOSURE, "The work is postponed until the weather improves.", "postponed: Oak"),
        (CLOSURE, "The work is on hold.", "postponed: Oak"),
        (CLOSURE, "This work is being pushed back. We will share new dates soon.", "postponed: Oak"),
        (CLOSURE, "The work is delayed. A new date will be announced.", "postponed: Oak"),
        (CLOSURE, "To be rescheduled", "postponed: Oak"),
        (CLOSURE, "Snow has forced the city to postpone the work.", "postponed: Oak"),
        (CLOSURE, "The work will be rescheduled.", "postponed: Oak"),
        (CLOSURE, "The work has been moved to a later date.", "postponed: Oak"),
        (CLOSURE, "Postponed. A new date will be announced by March 20.", "postponed: Oak"),
        # A new end.
        (CLOSURE, "Extended until 6pm", "active: Oak 10 09:00-18:00"),
        (CLOSURE, "Hours extended: 7am to 7pm.", "active: Oak 10 07:00-19:00"),
        (CLOSURE, "Extended until 9.", "active: Oak 10 09:00-21:00"),
        (CLOSURE, "Extended until 2am.", "active: Oak 10 09:00-11 02:00"),
        (CLOSURE, "Extended by two hours.", "active: Oak 10 09:00-19:00"),
        (CLOSURE, "Extended until Friday", "active: Oak 10 09:00-14 00:00"),
        (CLOSURE, "The closure is extended to March 12 at noon.", "active: Oak 10 09:00-12 12:00"),
        (CLOSURE, "Extended until further notice.", "active: Oak 10 09:00-open"),
        (CLOSURE, "The street will now reopen at 3pm.", "active: Oak 10 09:00-15:00"),
        (UNDER_WAY, "Reopening is delayed until March 9 at 6am.", "active: Oak 1 07:00-9 06:00"),
        (UNDER_WAY, "The work has been extended by a week.", "active: Oak 1 07:00-13 17:00"),
        (UNDER_WAY, "Update: work will continue until March 20.", "active: Oak 1 07:00-21 00:00"),
        (UNDER_WAY, "The road will not reopen until March 20.", "active: Oak 1 07:00-21 00:00"),
        (
            DAILY,
            "Extended through Thursday.",
            "active: Oak 9 09:00-17:00, 10 09:00-17:00, 11 09:00-17:00, 12 09:00-17:00",
        ),
        # Over.
        (UNDER_WAY, "The street has reopened.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "Reopened", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "Oak is back open!", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "Crews reopened Oak Street.", "reopened: Oak 1 07:00-2 08:00"),
        (
            UNDER_WAY,
            "Update: crews finished early and the road has reopened.",
            "reopened: Oak 1 07:00-2 08:00",
        ),
        (UNDER_WAY, "Driveway access has been restored.", "active: Oak 1 07:00-6 17:00"),
        (UNDER_WAY, "Oak Street is open.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "The closure is over.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "Traffic is moving again.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "The road has reopened. The sidewalk remains closed.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "The street has not yet reopened.", "active: Oak 1 07:00-6 17:00"),
        (UNDER_WAY, "The bike lane has reopened.", "active: Oak 1 07:00-6 17:00"),
        (UNDER_WAY, "Update: Oak Street is now open.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "The work was completed early.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "Repairs are complete and all lanes are open again.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "The closure has been lifted.", "reopened: Oak 1 07:00-2 08:00"),
        (UNDER_WAY, "The road reopened at 6:30am.", "reopened: Oak 1 07:00-2 06:30"),
        (NO_WATER, "Water service has been restored.", "reopened: Oak 1 07:00-2 08:00"),
        (NO_WATER, "The water is back on.", "reopened: Oak 1 07:00-2 08:00"),
    ],
)
def test_an_update_changes_what_it_speaks_of_wherever_it_stands(notice, sentence, expected):
    assert everywhere(notice, sentence) == {expected}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{OAK} closes at 9am on March 10 and will reopen at 5.", f"active: {AS_PLANNED}"),
        (f"{OAK} is closed on March 10 from 9am. Lanes are reopened by 5pm.", f"active: {AS_PLANNED}"),
        (f"{CLOSURE[:-1]}, and bus line 15 is cancelled.", f"active: {AS_PLANNED}"),
        (f"{CLOSURE[:-1]} and garbage pickup is cancelled.", f"active: {AS_PLANNED}"),
        (f"{CLOSURE[:-1]}, but may be postponed to March 17.", f"active: {AS_PLANNED}"),
        (f"Bus 15 cancelled for paving\n\n{CLOSURE}", f"active: {AS_PLANNED}"),
        (f"{CLOSURE}\n\nCancelled buses: 15, 20", f"active: {AS_PLANNED}"),
        (f"{CLOSURE}\n\nThe following classes are cancelled:\n- Yoga\n- Judo", f"active: {AS_PLANNED}"),
        (f"The work, which was cancelled in January, is back: {CLOSURE}", f"active: {AS_PLANNED}"),
        (f"Oak Street reopened on February 20. {CLOSURE}", f"active: {AS_PLANNED}"),
        (f"Paving on Pine Street is complete. {CLOSURE}", f"active: {AS_PLANNED}"),
        (f"{UNDER_WAY} One lane has reopened.", "active: Oak 1 07:00-6 17:00"),
        (f"{NO_WATER} Water has been restored to most homes.", "active: Oak 1 07:00-4 17:00"),
        (f"{NO_WATER} The road has reopened.", "active: Oak 1 07:00-4 17:00"),
        (f"The closure of {ELM} on March 9 is cancelled. {CLOSURE}", f"partly_cancelled: {AS_PLANNED}"),
        (f"{CLOSURE[:-1]}, but the closure of {ELM} is cancelled.", f"partly_cancelled: {AS_PLANNED}"),
        (
            f"{OAK} is closed on March 10 and March 12 (cancelled), 9am-5pm.",
            f"partly_cancelled: {AS_PLANNED}",
        ),
        (
            f"Closures, 9am-5pm:\n- {OAK}, March 10\n- {ELM}, March 11 - CANCELLED",
            f"partly_cancelled: {AS_PLANNED}",
        ),
        (f"{TWO_STREETS}\nThese closures are cancelled:\n- Elm Street", f"partly_cancelled: {AS_PLANNED}"),
        (
            f"The closure of {OAK} on March 9 is cancelled. The closure on March 10, 9am-5pm, goes ahead.",
            f"partly_cancelled: {AS_PLANNED}",
        ),
        (
            f"The closure of {OAK} on March 3, 9am-5pm, is postponed until March 10.",
            f"rescheduled: {AS_PLANNED}",
        ),
        (f"The closure of {OAK} is rescheduled to March 10, 9am-5pm.", f"rescheduled: {AS_PLANNED}"),
        (f"Rescheduled: {CLOSURE}", f"rescheduled: {AS_PLANNED}"),
        (f"Rescheduled from March 3.\n\n{CLOSURE}", f"rescheduled: {AS_PLANNED}"),
        (f"Postponed to March 10\n\n{CLOSURE}", f"rescheduled: {AS_PLANNED}"),
        (f"{CLOSURE} This work was postponed from February 3.", f"rescheduled: {AS_PLANNED}"),
        (f"Paving rescheduled\n\n{CLOSURE}", f"rescheduled?: {AS_PLANNED}"),
        (f"Repairs are complete. {CLOSURE}", f"active?: {AS_PLANNED}"),
        (f"{OAK} is closed from 9am to 5pm, and bus 15 is cancelled, on March 10.", f"active: {AS_PLANNED}"),
        (f"Postponed: {CLOSURE}", "postponed: Oak"),
        (
            f"{CLOSURE} It is postponed. The work will take place on March 17.",
            "rescheduled: Oak 17 09:00-17:00",
        ),
        (f"{CLOSURE}\n\nPostponed to March 17.\n\nPostponed to March 24.", "rescheduled: Oak 24 09:00-17:00"),
        (f"Postponed to March 24.\n\nPostponed to March 17.\n\n{CLOSURE}", "rescheduled: Oak 24 09:00-17:00"),
        (f"Cancelled\n\n{CLOSURE} The work will go ahead in any weather.", f"cancelled: {AS_PLANNED}"),
        (f"All lanes of {OAK} have reopened.", "reopened: Oak"),
        (f"All lanes of {OAK} are open.", "reopened: Oak"),
        ("Oak Street is open again.", "reopened: Oak"),
        (f"{OAK} is closed on March 10, not March 9, from 9am to 5pm.", f"rescheduled: {AS_PLANNED}"),
        (f"The closure of {OAK} on March 10, 9am-3pm, is extended by two hours.", f"active: {AS_PLANNED}"),
        ("Water will be off at School No. 5 on March 24.", "active: school 24 00:00-25 00:00"),
        (f"Water has been restored on {OAK}.", "reopened: Oak"),
        (f"Bus line 15 is cancelled on {OAK} on March 10 from 9am to 5pm.", f"active: {AS_PLANNED}"),
        (f"Update: {OAK} closes on March 10 at 9am. It will be back open by 5pm.", f"active: {AS_PLANNED}"),
        (
            f"The closure of {OAK}, postponed from March 3, will be on March 10, 9am-5pm.",
            f"active: {AS_PLANNED}",
        ),
        (f"{OAK} reopened Sunday night, two days earlier than expected.", "reopened: Oak"),
        (f"{CLOSURE}\n\nUpdate: we are late. It will be back open by 7pm.", "active: Oak 10 09:00-19:00"),
        (CLOSURE.replace("paving", "deferred maintenance"), f"active: {AS_PLANNED}"),
        (f"{NO_WATER} After service is restored you may see brown water.", "active: Oak 1 07:00-4 17:00"),
        (f"{NO_WATER}\n\nOak Street is open.", "active: Oak 1 07:00-4 17:00"),
        (f"One lane of {CLOSURE}\n\nOak Street will remain open.", f"active: {AS_PLANNED}"),
        (f"{UNDER_WAY} Excavation is complete.", "active: Oak 1 07:00-6 17:00"),
        (f"{UNDER_WAY}\n\nThe street will remain closed through March 20.", "active: Oak 1 07:00-21 00:00"),
        (f"Road open\n\n{UNDER_WAY}", "active?: Oak 1 07:00-6 17:00"),
        (
            f"Paving postponed\n\n{CLOSURE}\n\nIt has been rescheduled to March 17.",
            "rescheduled: Oak 17 09:00-17:00",
        ),
        (f"Postponed until further notice\n\n{CLOSURE}\n\nRescheduled to March 17.", "postponed: Oak"),
        (
            f"Work on {OAK} is postponed, and the road remains closed until March 20.",
            "active?: Oak 2 08:00-21 00:00",
        ),
        (f"From March 4, {OAK} will be closed until repairs are complete.", "active: Oak 4 00:00-open"),
        (f"{OAK} is closed until further notice. Power has been restored.", "active: Oak 2 08:00-open"),
    ],
)
def test_a_whole_notice(text, expected):
    assert summary(reading(text)) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Автобусна линия 15 се отменя по време на ремонта.", "active: Дъб 10 09:00-17:00"),
        ("Отменят се курсовете на автобус 15.", "active: Дъб 10 09:00-17:00"),
        ("Сметоизвозването се отлага за 11 март.", "active: Дъб 10 09:00-17:00"),
        ("При лошо време ремонтът се отменя.", "active: Дъб 10 09:00-17:00"),
        ("Ако вали, работата ще бъде отложена за 17 март.", "active: Дъб 10 09:00-17:00"),
        ("Ремонтът може да бъде отменен.", "active: Дъб 10 09:00-17:00"),
        ("Ремонтът няма да бъде отменен.", "active: Дъб 10 09:00-17:00"),
        ("Ремонтът не се отлага.", "active: Дъб 10 09:00-17:00"),
        ("Миналата година ремонтът беше отменен.", "active: Дъб 10 09:00-17:00"),
        ("Отменено", "cancelled: Дъб 10 09:00-17:00"),
        ("Ремонтът се отменя поради лошото време.", "cancelled: Дъб 10 09:00-17:00"),
        ("Уведомяваме ви, че затварянето няма да се състои.", "cancelled: Дъб 10 09:00-17:00"),
        ("Отменя се планираното затваряне.", "cancelled: Дъб 10 09:00-17:00"),
        ("Ремонтът се отлага за 17 март.", "rescheduled: Дъб 17 09:00-17:00"),
        ("Ремонтът се отлага от 10 март за 17 март.", "rescheduled: Дъб 17 09:00-17:00"),
        ("Нова дата: 17 март", "rescheduled: Дъб 17 09:00-17:00"),
        ("Отлага се с една седмица.", "rescheduled: Дъб 17 09:00-17:00"),
        ("Ремонтът се отлага за неопределено време.", "postponed: Дъб"),
        ("Срокът се удължава до 19:00 ч.", "active: Дъб 10 09:00-19:00"),
        ("Удължава се до петък.", "active: Дъб 10 09:00-14 00:00"),
        ("Движението е възстановено.", "reopened: Дъб"),
        ("Улицата вече е отворена.", "reopened: Дъб"),
        ("Ремонтът приключи предсрочно.", "reopened: Дъб"),
    ],
)
def test_bulgarian(sentence, expected):
    assert everywhere(BULGARIAN, sentence, "bg") == {expected}


@pytest.mark.parametrize(
    ("sentences", "expected"),
    [
        (["Update: bottled water is available at the library."], f"active: {AS_PLANNED}"),
        (["Update: bottled water is available at 12 Main Street until 8pm."], f"active: {AS_PLANNED}"),
        (["Update: the detour is via Elm Street."], f"active: {AS_PLANNED}"),
        (["Please move your car by 7am."], f"active: {AS_PLANNED}"),
        (["Until 6pm"], "active: Oak 10 09:00-18:00"),
        (["The street will reopen at 4."], "active: Oak 10 09:00-16:00"),
        (["We expect to finish by 3pm."], "active: Oak 10 09:00-15:00"),
        (["Work will continue until March 12 at 5pm."], "active: Oak 10 09:00-12 17:00"),
        (["The work will take place on March 17."], "rescheduled: Oak 17 09:00-17:00"),
        ([f"Update: {ELM} will also be closed."], f"active: {AS_PLANNED}; Elm 10 09:00-17:00"),
        ([f"Correction: the closure is on {ELM}."], "active: Elm 10 09:00-17:00"),
        ([f"The closure of {OAK} on March 10 is cancelled."], f"cancelled: {AS_PLANNED}"),
        ([f"The closure of {OAK} is postponed to March 17."], "rescheduled: Oak 17 09:00-17:00"),
        ([f"The closure of {ELM} is cancelled."], f"active?: {AS_PLANNED}"),
        (["The March 20 closure is cancelled."], f"active?: {AS_PLANNED}"),
        (["Postponed", "New date: March 17"], "rescheduled: Oak 17 09:00-17:00"),
        (["Postponed to March 17", "Extended until 6pm"], "rescheduled: Oak 17 09:00-18:00"),
        (["Postponed to March 17", "Postponed to March 17"], "rescheduled: Oak 17 09:00-17:00"),
        (["Postponed to March 17", "Cancelled"], "cancelled: Oak 17 09:00-17:00"),
        (["Starts at 11 am instead."], "rescheduled: Oak 10 11:00-17:00"),
        ([f"{OAK} will reopen on March 20."], "active: Oak 10 09:00-21 00:00"),
        ([f"{OAK} will remain closed through March 20."], "active: Oak 10 09:00-21 00:00"),
        ([f"All lanes of {OAK} are open."], "reopened: Oak"),
        ([f"Correction: {OAK} will be closed on March 11, not March 10."], "rescheduled: Oak 11 09:00-17:00"),
        (["Cancelled", f"The closure of {OAK} on March 10 is back on."], f"active: {AS_PLANNED}"),
        (["Cancelled", "The work will go ahead after all."], f"active: {AS_PLANNED}"),
    ],
)
def test_follow_ups_change_only_what_they_say(sentences, expected):
    extraction = reading(CLOSURE)
    for sentence in sentences:
        assert amendments.is_fragment(sentence, context())
        extraction = amendments.apply_follow_up(extraction, sentence, context(), CLOSURE)
    assert summary(extraction) == expected


def test_sample_notices_of_every_shape_take_an_added_sentence_rightly():
    for case in [case for case in cases() if case.language == "en"][::5]:
        readings = [extraction for _, _, extraction in read(case.text, context())]
        if [extraction.status for extraction in readings] == ["active"]:
            spared = reading(f"{case.text}\n\nBus line 15 is cancelled.")
            assert (spared.status, spared.periods) == ("active", readings[0].periods), case.text
            assert reading(f"{case.text}\n\nThis work has been cancelled.").cancelled, case.text


@pytest.mark.parametrize("text", [CLOSURE, f"Update: {TWO_DAYS}", f"{CLOSURE} Postponed to March 17."])
def test_a_whole_notice_is_no_fragment(text):
    assert not amendments.is_fragment(text, context())


def test_what_no_longer_holds_is_kept_apart():
    def days(periods):
        return [period.start.day for period in periods]

    partly = reading(f"{EACH_ITS_DAY} The Elm Street closure is cancelled.")
    assert [(site.place.street, days(site.periods)) for site in partly.cancelled_sites] == [
        ("Elm Street", [11])
    ]
    assert (days(partly.periods), days(partly.cancelled_periods)) == ([10], [11])
    for sentence, left in [("Postponed to March 17.", [17]), ("Postponed.", [])]:
        moved = reading(f"{CLOSURE} {sentence}")
        assert (days(moved.periods), days(moved.replaced_periods), moved.problems) == (left, [10], ())


@pytest.mark.parametrize(
    ("text", "is_follow_up"),
    [
        (CLOSURE, False),
        (f"{CLOSURE} Bus 15 is cancelled.", False),
        (f"The closure of {OAK} is cancelled.", True),
        ("Extended until Friday", True),
        (f"The paving of {OAK} on March 10 will go ahead after all.", True),
        (f"The closure of {OAK} will continue through March 20.", True),
        (f"{OAK} will reopen on March 20.", True),
        (f"The closure of {OAK} on March 10 is back on.", True),
        ("Update: bottled water is available at the library.", True),
    ],
)
def test_a_follow_up_is_marked(text, is_follow_up):
    assert [part.follow_up for part in BuiltinReader().split(text, context())] == [is_follow_up]


@pytest.mark.parametrize(
    ("when", "is_said"),
    [("from March 2 until further notice", True), ("indefinitely", True), ("from March 2", False)],
)
def test_an_open_end_is_told_from_an_unstated_one(when, is_said):
    extraction = reading(f"{OAK} is closed {when}.")
    assert ([period.end for period in extraction.periods], extraction.until_further_notice) == (
        [None],
        is_said,
    )


@pytest.mark.parametrize(
    ("when", "published", "day"),
    [
        ("is closed Tuesday 9 to 5", "19:00", 10),
        ("is closed on Tuesday. Work runs from 9am to 5pm", "19:00", 10),
        ("is closed Tuesday 9 to 5", "12:00", 3),
        ("is closed today, Tuesday, 9 to 5", "19:00", 3),
        ("is closed Tuesday, March 3, 9 to 5", "19:00", 3),
    ],
)
def test_a_bare_weekday_whose_hours_are_over_is_next_weeks(when, published, day):
    extraction = reading(f"{OAK} {when}.", published=f"2026-03-03 {published}")
    assert summary(extraction) == f"active: Oak {day} 09:00-17:00"
