"""The geocoder on generated cities: its rate, its growth with the city and the text, and its memory."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import at_least, at_most, finish
from tocsin.streets.city import City

SIDE = 10  # streets each way in a neighbourhood; each is 10 ways, so 200 ways in all
BLOCK = 0.001  # degrees
NOTICES = 5_000
ROUNDS = 3
FORMS = [
    "Water will be off on {0} between {1} and {2} on Tuesday, March 3, from 9 a.m. to 5 p.m.",
    "Paving closes {0} from {1} to {2} until Friday. Please use another route.",
    "Signal repairs will block the intersection of {0} and {1} from 10 p.m. on May 15.",
    "{0} 25 m east of {1} to {2}",
    "Parking is banned along {0} during the festival this weekend.",
]

Neighbourhood = tuple[list[str], list[str]]  # its streets and its avenues


def write_city(path: Path, ways: int) -> list[Neighbourhood]:
    rng, used = random.Random(ways), set[str]()

    def names(kind: str) -> list[str]:
        words: list[str] = []
        while len(words) < SIDE:
            word = "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4))
            if word not in used:
                used.add(word)
                words.append(f"{word.title()} {kind}")
        return words

    neighbourhoods = [(names("Street"), names("Avenue")) for _ in range(ways // (2 * SIDE * SIDE))]
    with path.open("w") as file:
        for number, (streets, avenues) in enumerate(neighbourhoods):
            corner = complex(-79.6, 43.6) + complex(*divmod(number, 25)) * (SIDE + 1) * BLOCK
            for names_, along, across in ((streets, 1, 1j), (avenues, 1j, 1)):
                for row, name in enumerate(names_):
                    for block in range(SIDE):
                        line = [corner + (row * across + (block + n / 8) * along) * BLOCK for n in range(9)]
                        points = [[round(at.real, 6), round(at.imag, 6)] for at in line]
                        geometry = {"type": "LineString", "coordinates": points}
                        feature = {"type": "Feature", "properties": {"name": name}, "geometry": geometry}
                        print(json.dumps(feature), file=file)
    return neighbourhoods


def write_notices(neighbourhoods: list[Neighbourhood]) -> list[str]:
    rng = random.Random(0)
    chosen = rng.choices(neighbourhoods, k=NOTICES)
    return [
        rng.choice(FORMS).format(rng.choice(streets), *rng.sample(avenues, 2)) for streets, avenues in chosen
    ]


def add_city(data: Path, name: str, streets: Path) -> tuple[float, int]:
    """Import a city, and return the seconds and the peak memory in bytes."""
    command = [
        sys.executable,
        "-m",
        "tocsin",
        "--data",
        str(data),
        "city",
        "add",
        name,
        "--streets",
        str(streets),
    ]
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--timezone", "America/Toronto", "--language", "en"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the import failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def seconds_each(data: Path, name: str, notices: list[str]) -> tuple[float, float]:
    """Return the processor time per notice, with its streets new to the geocoder and with them cached."""
    city = City.open(data, name)
    city.find_places("")
    times = []
    for _ in range(1 + ROUNDS):
        start = time.process_time()
        results = [city.resolve([found.place for found in city.find_places(text)]) for text in notices]
        times.append((time.process_time() - start) / len(notices))
        if not all(len(each) == 1 and each[0].quality == 2 for each in results):
            sys.exit("a notice was not placed")
    return times[0], min(times[1:])


def seconds_to_read(city: City, notices: list[str], size: int) -> float:
    text = (" ".join(notices) * 3)[:size]
    start = time.process_time()
    city.resolve([found.place for found in city.find_places(text)])
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        few = write_notices(write_city(data / "small.json", 10_000))
        many = write_notices(write_city(data / "large.json", 100_000))
        add_city(data, "small", data / "small.json")
        seconds, memory = add_city(data, "large", data / "large.json")
        _, small = seconds_each(data, "small", few)
        cold, large = seconds_each(data, "large", many)
        city = City.open(data, "small")
        _, short, long = (seconds_to_read(city, few, size) for size in (10**6, 10**5, 10**6))
    finish(
        [
            at_least("Notices a second, 100,000 ways", f"{large * 1e3:.2f} ms each", 1 / large, 1000),
            at_least("The same, on streets not yet seen", f"{cold * 1e3:.2f} ms each", 1 / cold, 200),
            at_most(
                "Time per notice at ten times the streets",
                f"{large * 1e3:.2f} ms / {small * 1e3:.2f} ms",
                large / small,
                1.5,
            ),
            at_most("Time at ten times the text, to 1 MB", f"{long:.2f} s / {short:.2f} s", long / short, 13),
            at_most("Peak memory importing 100,000 ways, GB", f"in {seconds:.1f} s", memory / 1e9, 1),
        ]
    )


if __name__ == "__main__":
    main()
