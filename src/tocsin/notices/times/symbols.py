"""The kinds of token that the time grammar knows, and patterns over rows of them."""

import re
from enum import StrEnum
from functools import cache


class Symbol(StrEnum):
    """A kind of token. Each is one character, so that a regular expression can search a row of them."""

    # Numbers
    NUMBER = "n"  # 9, 12, 930
    ORDINAL = "N"  # 12th
    YEAR = "Y"  # any four digits, so also a clock such as 0900
    NUMBER_WORD = "v"  # nine
    DOTTED = "P"  # 9.10, which is a clock or a date
    NUMBER_SIGN = "#"  # "no." or "route", after which a number is no time
    COUNTED = "m"  # "lanes" or "km", before which a number is no time

    # Days
    DAY = "D"
    MAYBE_DAY = "d"  # "the 5th", which may be an avenue
    WEEKDAY = "W"  # also "tomorrow" and the like
    WEEKEND = "K"
    MONTH = "M"
    THIS_OR_NEXT = "k"
    DAY_PART = "q"  # morning, afternoon, night

    # Clocks and lengths
    CLOCK = "C"
    MAYBE_CLOCK = "c"  # "9 to 11", which may be house numbers
    AM_PM = "p"
    OCLOCK = "h"
    HALF_PAST = "H"  # also "quarter past" and "quarter to"
    UNIT = "u"  # hours, days, weeks
    LENGTH = "U"
    LASTING = "L"
    AND_A_HALF = "Z"
    LATER = "l"

    # Links
    FROM = "f"
    BETWEEN = "b"
    TO = "t"
    DASH = "-"
    UNTIL = "z"
    AND = "&"
    COMMA = ","
    AT = "@"
    INTO = "%"  # the night of Tuesday into Wednesday

    # Verbs
    STARTS = "S"
    ENDS = "E"
    MOVED = "V"
    EXTENDED = "J"
    FORMERLY = "B"
    REFERENCE = "R"  # "posted" or "order", whose date is not the disruption's

    # Repeats
    REPEAT = "Q"  # some days of the week
    EVERY = "e"
    EXCEPT = "X"
    CONTINUOUS = "A"  # around the clock
    SAME_HOURS = "="
    THROUGHOUT = "I"

    # Ends
    OPEN_END = "O"  # until further notice
    DAY_END = "T"  # for the rest of the day
    EVENT_END = "F"  # until the parade has passed

    # The rest
    STREET = "G"
    QUOTE = '"'
    WORD = "x"  # one or more words that say nothing of time
    STOP = "."  # the end of a sentence
    FILLER = "_"  # a word that is dropped


# Names that a pattern may use for any one of several symbols.
_SETS = {
    "RANGE": Symbol.DASH + Symbol.TO + Symbol.UNTIL,
    "DAY_NUMBER": Symbol.NUMBER + Symbol.ORDINAL,
    "COUNT": Symbol.NUMBER + Symbol.NUMBER_WORD,
}
_NAME_OR_SET = re.compile(r"\[(?P<negation>\^?)(?P<set>[A-Z_ ]+)\]|(?P<name>[A-Z_]{2,})")


@cache
def pattern(rule: str) -> re.Pattern[str]:
    """Compile a regular expression that is written in the names of symbols, such as `DAY_NUMBER DASH? MONTH`.

    `[TO UNTIL]` is any one of those symbols. Spaces are ignored, and only named groups capture.
    """

    def characters(match: re.Match[str]) -> str:
        names = (match["name"] or match["set"]).split()
        symbols = "".join(_SETS.get(name) or Symbol[name] for name in names)
        return f"[{match['negation'] or ''}{re.escape(symbols)}]"

    bare = re.sub(r"\((?!\?)", "(?:", rule)
    return re.compile(_NAME_OR_SET.sub(characters, bare), re.VERBOSE)
