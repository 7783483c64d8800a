"""Jetstream frames to counts, against bare `json.loads` on the same frames, and memory over 10^6 posts."""

import json
import random
import resource
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from benchmarks.report import at_least, at_most, finish
from tocsin.geo import bundle
from tocsin.signals.sources.bluesky import POSTS, BlueskyOptions, Windows

FRAMES = 1_000_000
PER_SECOND = 100
FRAMES_PER_ROUND = 10_000
ON_TOPIC = 0.01
START = 1_767_225_600

# With near misses, hashtags and other scripts, since those are what cost time.
WORDS = """
the a to and of I you it is that in for this my on with was just so but have be not like are they at what all
about out one people if we can do up time get now when think good day know love really new still see today
because would going never always morning friends little thing right work year home art book music photo game
literally tried generally patriot died striking power police water state London Paris Canada #art #photography
não você que está über schön été 今日は ありがとう привет 😂 🎉 ❤️ it\u2019s
example.com/page @friend.bsky.social
""".split()  # noqa: SIM905
TOPICS = ("flooding", "protest", "earthquake", "wildfire", "airstrike", "power cut")


def frame(number: int, text: str, protocol: int) -> bytes:
    moment = START + number / PER_SECOND
    stamp, cid = f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S.%fZ}", f"bafyrei{number:052}"
    did, key = f"did:plc:{number:024}", f"{number:013}"
    record: dict[str, object] = {"$type": POSTS, "createdAt": stamp, "langs": ["en"], "text": text}
    if number % 5 < 2:
        record["reply"] = dict.fromkeys(("parent", "root"), {"cid": cid, "uri": f"at://{did}/{POSTS}/{key}"})  # noqa: RUF024
    commit = {
        "rev": key,
        "operation": "create",
        "collection": POSTS,
        "rkey": key,
        "record": record,
        "cid": cid,
    }
    head = {
        "$type": "network.bsky.jetstream.subscribeEvents#commit",
        "seq": number,
        "did": did,
        "time": stamp,
    }
    whole = (
        {"did": did, "time_us": int(moment * 1e6), "kind": "commit", "commit": commit}
        if protocol == 1
        else {"$type": "message", "payload": head | commit}
    )
    return json.dumps(whole, ensure_ascii=False, separators=(",", ":")).encode()


def rounds(protocol: int) -> Iterator[list[bytes]]:
    chance, cities = random.Random(1), bundle.cities()["name"].to_list()

    def text() -> str:
        words = " ".join(chance.choices(WORDS, k=chance.randint(3, 40)))
        is_news = chance.random() < ON_TOPIC
        return f"{chance.choice(TOPICS)} in {chance.choice(cities)}, {words}" if is_news else words

    for first in range(0, FRAMES, FRAMES_PER_ROUND):
        yield [frame(number, text(), protocol) for number in range(first, first + FRAMES_PER_ROUND)]


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(protocol: int) -> tuple[float, float, list[float]]:
    """CPU seconds for `json.loads` and for counting, and the peak memory after each round."""
    windows = Windows(BlueskyOptions(), START)
    bare, ours, peaks, stored = 0.0, 0.0, [], 0
    for frames in rounds(protocol):
        began = time.process_time()
        for each in frames:
            json.loads(each)
        between = time.process_time()
        for at in range(0, len(frames), PER_SECOND):
            stored += windows.take(frames[at : at + PER_SECOND], START + FRAMES).records.height
        bare, ours = bare + between - began, ours + time.process_time() - between
        peaks.append(peak_megabytes())
    if stored < 0.8 * ON_TOPIC * FRAMES:
        sys.exit(f"only {stored:,} records were made")
    return bare, ours, peaks


def main() -> None:
    figures = []
    for protocol in (1, 2):
        bare, ours, peaks = measure(protocol)
        name = f"Rate against json.loads, protocol {protocol}"
        figures.append(at_least(name, f"{bare:.2f} s / {ours:.2f} s", bare / ours, 0.5))
        if protocol == 1:
            early, late = peaks[len(peaks) // 10], peaks[-1]
            figures.append(
                at_most(
                    "Memory at ten times the posts", f"{late:.0f} MB / {early:.0f} MB", late / early, 1.05
                )
            )
    finish(figures)


if __name__ == "__main__":
    main()
