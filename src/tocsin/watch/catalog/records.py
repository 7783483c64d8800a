"""An entry of a catalog, and a document's match to one."""

from enum import StrEnum

import msgspec

OPENSIST = "opensist"  # as the location of a catalog, it stands for the OpenSIST backend


class Program(msgspec.Struct, frozen=True, kw_only=True):
    """An entry of a catalog: any named thing, such as a graduate program. Only its id and name are needed."""

    id: str
    name: str
    owner: str = ""  # a university, a maker, a publisher
    owner_name: str = ""  # in full, where `owner` is a short code
    degree: str | None = None
    regions: tuple[str, ...] = ()
    target_majors: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # other names of the entry
    description_hash: str | None = None


class Status(StrEnum):
    HIGH_CONFIDENCE = "high_confidence"
    NEEDS_REVIEW = "needs_review"
    UNMATCHED = "unmatched"


class Alternative(msgspec.Struct, frozen=True, rename="camel"):
    """An entry that a document may describe."""

    program_id: str
    confidence: float
    reasons: tuple[str, ...]


class Match(msgspec.Struct, frozen=True):
    """The entry that a document describes, if any, with the reasons and the runners-up."""

    matched_program_id: str | None
    confidence: float
    status: Status
    reasons: tuple[str, ...]
    alternatives: tuple[Alternative, ...] = ()
