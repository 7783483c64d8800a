"""The built-in path from prose to a stored incident, and with ten times the streets and incidents."""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from benchmarks.report import at_least, at_most, finish
from benchmarks.streets import Neighbourhood, add_city, write_city
from tocsin.app.notices import Notices
from tocsin.notices.listings import NoticeFilter
from tocsin.notices.notice import SourceDocument

SIZES = ((10_000, 2_000), (100_000, 20_000))  # street ways, and notices stored beforehand
A_ROUND = 300
ROUNDS = 7
FORMS = [
    "Water will be off on {0} between {1} and {2} on {day:%A, %B %d}, from 9 a.m. to 5 p.m. We apologise.",
    "Paving closes {0} from {1} to {2} from {day:%B %d} at 7 am until Friday. Please use another route.",
    "Signal repairs will block the intersection of {0} and {1} from 10 p.m. on {day:%B %d} to 5 a.m.",
    "Planned power cut tomorrow, 08:30-12:00, on {0} between {1} and {2}. Questions? Call 555-0100.",
    "Parking is banned along {0} during the festival this weekend.",
]


def documents(neighbourhoods: list[Neighbourhood]) -> Iterator[SourceDocument]:
    """Yield generated notices, published one an hour."""
    chance = random.Random(0)
    for number in count():
        streets, avenues = chance.choice(neighbourhoods)
        published = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        names = chance.choice(streets), *chance.sample(avenues, 2)
        text = chance.choice(FORMS).format(*names, day=published + timedelta(days=2))
        yield SourceDocument(id=str(number), text=text, published=published)


def seconds_each(notices: Notices, source: Iterator[SourceDocument], number: int) -> float:
    given = list(islice(source, number))
    start = time.perf_counter()
    for made in notices.pipeline.work(notices.pipeline.accept("city", given)):
        if not all(notice.link and notice.periods for notice in made):
            sys.exit(f"not placed or timed: {made[0].part.text}")
    return (time.perf_counter() - start) / number


def main() -> None:
    with ExitStack() as stack:
        cities = []
        for ways, stored in SIZES:
            data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            source = documents(write_city(data / "streets.json", ways))
            add_city(data, "city", data / "streets.json")
            notices = stack.enter_context(Notices(data))
            seconds_each(notices, source, stored)
            print(f"{sum(1 for _ in notices.incidents(NoticeFilter())):,} incidents stored")
            cities.append((notices, source))
        rounds = [[seconds_each(*city, A_ROUND) for city in cities] for _ in range(ROUNDS)]
    small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
    both = f"{large * 1e3:.2f} ms / {small * 1e3:.2f} ms"
    finish(
        [
            at_least(
                "Notices a second, read, placed and stored", f"{small * 1e3:.2f} ms each", 1 / small, 200
            ),
            at_most("Time at ten times the streets and incidents", both, large / small, 1.5),
        ]
    )


if __name__ == "__main__":
    main()
