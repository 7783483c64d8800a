"""One entry of a catalog."""

import hashlib
import math
import os
from collections.abc import Iterable
from enum import StrEnum

import msgspec


class Program(msgspec.Struct, frozen=True, kw_only=True):
    """A named thing, such as a graduate program. Only its id and name are needed."""

    id: str
    name: str
    owner: str = ""  # a university, a maker, a publisher
    owner_name: str = ""  # in full, where `owner` is a short code
    degree: str | None = None
    regions: tuple[str, ...] = ()
    target_majors: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # other names of the entry
    description_hash: str | None = None


def default_id(name: str, owner: str) -> str:
    return f"{name}@{owner}" if owner else name


def hash_of(description: str | None) -> str | None:
    return None if description is None else hashlib.sha256(description.encode()).hexdigest()


# JOINED: What matching says of a document.


MAX_ALTERNATIVES = 4
# A runner-up this close is as good as the best.
MARGIN = 0.05


class Status(StrEnum):
    HIGH_CONFIDENCE = "high_confidence"
    NEEDS_REVIEW = "needs_review"
    UNMATCHED = "unmatched"


class Alternative(msgspec.Struct, frozen=True, rename="camel"):
    program_id: str
    confidence: float
    reasons: tuple[str, ...]


class Match(msgspec.Struct, frozen=True):
    matched_program_id: str | None
    confidence: float
    status: Status
    reasons: tuple[str, ...]
    alternatives: tuple[Alternative, ...] = ()


class Thresholds(msgspec.Struct, frozen=True):
    high: float
    low: float

    @classmethod
    def from_environment(cls) -> "Thresholds":
        return cls(_setting("HIGH_CONFIDENCE", 0.72), _setting("LOW_CONFIDENCE", 0.45))


def decide(candidates: Iterable[Alternative], thresholds: Thresholds) -> Match:
    ranked: dict[str, Alternative] = {}
    for candidate in sorted(candidates, key=lambda each: (-each.confidence, each.program_id)):
        ranked.setdefault(candidate.program_id, candidate)
    if not ranked:
        return Match(None, 0.0, Status.UNMATCHED, ("the title and path name no entry",))
    best, *others = list(ranked.values())[: MAX_ALTERNATIVES + 1]
    confidence, reasons = best.confidence, best.reasons
    is_tied = bool(others) and others[0].confidence > confidence - MARGIN
    if is_tied:
        confidence = max(0, min(confidence, round(thresholds.high - 0.02, 3)))
        reasons += (f"{others[0].program_id} fits as well",)
        others = [
            msgspec.structs.replace(each, confidence=min(each.confidence, confidence)) for each in others
        ]
    if confidence >= thresholds.high and not is_tied:
        return Match(best.program_id, confidence, Status.HIGH_CONFIDENCE, reasons, tuple(others))
    if confidence >= thresholds.low:
        return Match(best.program_id, confidence, Status.NEEDS_REVIEW, reasons, tuple(others))
    return Match(
        None, confidence, Status.UNMATCHED, ("no entry fits well",), (best, *others)[:MAX_ALTERNATIVES]
    )


def _setting(name: str, default: float) -> float:
    try:
        value = float(os.environ.get(name, ""))
    except ValueError:
        return default
    return value if math.isfinite(value) else default
