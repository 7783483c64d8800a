import pytest

from tests.notices.rules.examples import context, read

OAK = "Oak Street between 1st Avenue and 2nd Avenue is closed on March 10 from 9am to 5pm."
ELM = "Elm Street between 3rd Avenue and 4th Avenue is closed on March 10 from 9am to 5pm."


def notices(text):
    return [
        (sorted({site.place.label[:3] for site in found.sites}), found.status)
        for _, _, found in read(text, context())
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"Current works\n\nRoad closure\n\n{OAK}\n\nRoad closure\n\n{ELM}",
        f"# Notices\n\n## Paving\n\n{OAK}\n\n### Detour\n\nUse Main Street.\n\n## Crane lift\n\n{ELM}",
        f"**Oak Street**\n{OAK}\n**Elm Street**\n{ELM}",
        f"Paving\n{OAK}\nCrane lift\n{ELM}\n\nContact\nCall 555-0100.",
    ],
)
def test_two_notices_under_two_headings_are_two_parts(text):
    assert notices(text) == [(["Oak"], "active"), (["Elm"], "active")]


@pytest.mark.parametrize(
    "second",
    [
        f"CANCELLED: Crane lift\n\n{ELM}",
        f"Cancelled\n\nCrane lift\n\n{ELM}",
        f"Crane lift\n\nCancelled\n\n{ELM}",
        f"Crane lift\n\n{ELM} This work is cancelled.",
    ],
)
def test_each_has_its_own_status(second):
    assert notices(f"Current works\n\nPaving\n\n{OAK}\n\n{second}") == [
        (["Oak"], "active"),
        (["Elm"], "cancelled"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"Paving\n\nPhase 1\n\n{OAK}\n\nPhase 2\n\n{ELM}",
        f"Paving\n\nTuesday\n\n{OAK}\n\nMarch 11\n\n{ELM.replace('10', '11')}",
        f"Paving\n\n{OAK} {ELM}\n\nParking\n\nNo parking on Oak Street.",
    ],
)
def test_the_headings_of_one_job_do_not_split_it(text):
    assert len(notices(text)) == 1


def test_an_update_under_its_own_heading_stays_with_its_notice():
    text = f"Paving\n\n{OAK}\n\nUpdate\n\nThe closure of Oak Street on March 10 is cancelled."
    assert notices(text) == [(["Oak"], "cancelled")]
