import pytest

from tests.support import model as said
from tocsin._core import llm
from tocsin._core.clock import MINUTE
from tocsin.notices.notice import SourceDocument

OAK = "Water will be off on Oak Street between 2nd Avenue and 4th Avenue on Tuesday from 9 am to 5 pm."
TIMES = [said.when("Tuesday from 9 am to 5 pm", "2025-03-04 09:00", "2025-03-04 17:00")]
FACTS = said.facts(said.section("Oak Street", "2nd Avenue", "4th Avenue"), times=TIMES)


@pytest.fixture
def server(stand_in, monkeypatch):
    server = said.ModelServer(stand_in)
    server.script("extract", FACTS)
    monkeypatch.setattr(llm.Model, "configured", lambda options: llm.Model(options, server.sleeps.append))
    return server


@pytest.fixture
def millbrook(open_millbrook, server):
    return open_millbrook(server.toml)


def trail(notice):
    return {entry.step: entry.summary for entry in notice.process}


def test_the_model_reads_and_the_city_places(millbrook):
    notice = millbrook.one(OAK)
    assert (notice.reader, notice.is_waiting, len(notice.shapes), notice.span.end.hour) == (
        "stand-in",
        False,
        1,
        17,
    )
    assert trail(notice)["embedding"] == {"success": True, "dimensions": 64}


@pytest.mark.parametrize("step", ["split", "categorise", "extract"])
@pytest.mark.parametrize("fault", [said.UNAVAILABLE, said.INVALID_JSON], ids=["503", "invalid JSON"])
def test_while_the_model_fails_the_built_in_reading_stands_and_it_is_asked_again(
    millbrook, server, clock, step, fault
):
    healthy = {"split": said.parts(said.part()), "categorise": {"categories": ["water"]}, "extract": FACTS}[
        step
    ]
    server.script(step, fault)
    notice = millbrook.one(OAK)
    assert (notice.reader, notice.is_waiting, len(notice.shapes)) == ("built-in", True, 1)
    assert notice.review_reasons[0].startswith("The built-in reading stands in")

    for wait, is_due in [(MINUTE - 1, False), (1, True), (2 * MINUTE - 1, False)]:
        clock.now += wait
        assert bool(list(millbrook.pipeline.run())) == is_due
    server.script(step, healthy)
    clock.now += 1
    ((again,),) = millbrook.pipeline.run()
    assert (again.id, again.link, again.reader, again.review_reasons) == (
        notice.id,
        notice.link,
        "stand-in",
        [],
    )
    assert (again.revisions, list(millbrook.pipeline.run())) == ((), [])


def test_a_run_stops_asking_a_model_that_keeps_failing(millbrook, server):
    server.script("split", said.INVALID_JSON)
    keys = millbrook.pipeline.accept("town", [SourceDocument(id=str(n), text=OAK) for n in range(8)])
    assert [notice.is_waiting for (notice,) in millbrook.pipeline.work(keys)] == [True] * 8
    assert len(server.asked("split")) == 3


def test_a_failed_embedding_or_summary_is_not_fatal(millbrook, server):
    server.script("embed", said.failure(404))
    server.script("summarise", said.REFUSAL)
    notice = millbrook.one(OAK + " We are sorry for the trouble." * 40)
    assert [trail(notice)[step]["success"] for step in ("embedding", "summarize")] == [False, False]
    assert (notice.is_waiting, notice.review_reasons, len(notice.shapes)) == (False, [], 1)


def test_in_a_hurry_the_model_has_its_turn_afterwards(millbrook, server):
    keys = millbrook.pipeline.accept("town", [SourceDocument(id="pasted", text=OAK)])
    ((notice,),) = millbrook.pipeline.work(keys, defer_model=True)
    assert (server.calls, notice.is_waiting, notice.review_reasons, len(notice.shapes)) == ([], True, [], 1)
    ((again,),) = millbrook.pipeline.run()
    assert (again.id, again.reader) == (notice.id, "stand-in")


@pytest.mark.parametrize(
    ("verdict", "incidents"),
    [
        ({"reasoning": "One job.", "is_same": True}, 1),
        ({"reasoning": "", "is_same": False}, 2),
        (said.REFUSAL, 2),
    ],
)
def test_a_doubtful_match_is_put_to_the_model(millbrook, server, verdict, incidents):
    server.script("embed", [1.0, 0.0], [0.0, 1.0])
    server.script("same_event", verdict)
    millbrook.one(OAK)
    server.script("categorise", {"categories": ["road-block"]})
    millbrook.one(OAK.replace("Water will be off", "No traffic"))
    assert (len(server.asked("same_event")), len(millbrook.incidents())) == (1, incidents)
