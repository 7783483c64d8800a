"""The sentences of alerts in one language."""

from collections.abc import Mapping
from datetime import date

from tocsin._core.calendar import format_day


class AlertWording:
    """Fills in the templates of a pack's `[alerts]` table. Get one from `Languages.alert_wording`."""

    def __init__(self, language: str, templates: Mapping[str, str]) -> None:
        self.language = language
        self._templates = templates

    def say(self, key: str, /, **fields: object) -> str:
        """Return the sentence with this key, such as `say("now_also", places="Oak Street")`."""
        return self._templates[key].format_map(fields)

    def category(self, category: str) -> str:
        """Return the name of a notice's category, such as "road block" for `road-block`."""
        return self._templates.get(f"category_{category.replace('-', '_')}", category.replace("-", " "))

    def short_day(self, day: date) -> str:
        """Return a day as a timetable gives it: "Mon 17 Mar"."""
        return self._day("short_day", day, weekday="EEE", month="MMM")

    def long_day(self, day: date) -> str:
        """Return a day as a sentence gives it: "Monday 17 March"."""
        return self._day("long_day", day, weekday="EEEE", month="MMMM")

    def _day(self, key: str, day: date, **patterns: str) -> str:
        names = {field: format_day(day, pattern, self.language) for field, pattern in patterns.items()}
        return self.say(key, day=day.day, **names)
