"""Armed Conflict Location & Event Data (ACLED): events that researchers code, released each week."""

from tocsin._core.clock import HOUR, MINUTE
from tocsin.signals.source import Feed, Source
from tocsin.signals.sources.acled import client, events
from tocsin.signals.sources.acled.events import NAME

SOURCE = Source(
    name=NAME,
    title="ACLED",
    read=events.read,
    options=client.AcledOptions,
    revises=True,
    restricted=True,
    feeds=(
        Feed(
            name=client.FEED,
            title="ACLED",
            poll=client.poll,
            every=12 * HOUR,
            first_retry=MINUTE,
            longest_retry=HOUR,
            lacks=client.missing_setup,
        ),
    ),
)
