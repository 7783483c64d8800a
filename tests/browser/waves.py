"""A table of dates: places that see a row a week all spring, then a wave in some of them."""

import csv
from datetime import date, timedelta

from tests.browser.screen import MARKUP

FIRST, WAVE = date(2025, 1, 1), date(2025, 4, 20)

# Latitude, longitude, precision, kind, and the rows of its wave.
PLACES = [
    (44.98, -93.27, "city", "protest", 31),  # Minneapolis
    (38.72, -9.14, "city", "protest", 22),  # Lisbon
    (-10, -55, "country", "conflict", 18),  # Brazil
    (-1.29, 36.82, "city", "news_attention", 26),  # Nairobi
    (35.68, 139.69, "city", "protest", 0),
    (-33.87, 151.21, "city", "protest", 0),
    (52.52, 13.4, "city", "news_attention", 0),
]


def write(path, places=PLACES):
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["date", "lat", "lon", "precision", "kind", "title", "url"])
        for n, (*where, wave) in enumerate(places):
            days = [FIRST + timedelta(days) for days in range(n % 7, (WAVE - FIRST).days, 7)] + [WAVE] * wave
            for row, day in enumerate(days):
                table.writerow(
                    [day, *where, f"Report {row} {MARKUP}", f"https://paper{row % 14}.example/{n}/{row}"]
                )
    return path
