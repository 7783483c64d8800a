import base64
import hmac
import json
import logging
import socket
from contextlib import closing
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.alerts import LONGER, OAK, Hook, circle
from tests.support.standin import Reply, eventually
from tocsin._core.clock import DAY, HOUR, MINUTE, now
from tocsin.alerts import channels, outbox, store
from tocsin.alerts.channels import apprise, webhook
from tocsin.alerts.messages import Alert, Wordings
from tocsin.alerts.subjects import AffectedPlace, Subject
from tocsin.app.scheduler import Scheduler
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.language import Languages

HOSTILE = "<b>Now</b> @everyone <!channel> \x1b[2J\u202e"


@pytest.fixture
def resident(resident):
    resident.zone()
    return resident


@pytest.fixture
def refusing_port():
    """Bound, so that it is nobody else's, but not listening."""
    with closing(socket.socket()) as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_retries_back_off_and_carry_the_same_id(resident, hook, clock):
    hook.answer(Reply(status=500))
    resident.publish(OAK)
    for wait in (5, 15, 45):
        assert len(resident.hears()) == 1
        clock.now += wait - 1
        assert resident.hears() == []
        clock.now += 1
    hook.answer(Reply(status=204))
    assert (len(resident.hears()), resident.states()) == (1, ["sent"])
    (alert,) = resident.zones.alerts()
    assert {(request.headers["Webhook-Id"], request.body) for request in hook.requests} == {
        (alert["id"], hook.requests[0].body)
    }
    assert hook.bodies[0]["id"] == alert["id"]


def test_a_follow_up_never_overtakes_its_alert(resident, hook, clock):
    hook.answer(Reply(status=429, headers={"Retry-After": 600}))
    resident.publish(OAK)
    resident.hears()
    hook.answer(Reply())
    clock.now += 5 * MINUTE
    resident.publish(LONGER)
    assert resident.hears() == []
    clock.now += 5 * MINUTE
    assert [body["reason"] for body in resident.hears()] == ["new", "extended"]


def test_after_three_days_it_waits_for_a_person(resident, hook, clock):
    hook.answer(Reply(status=302, headers={"Location": "/elsewhere"}))
    resident.publish(OAK)
    for _ in range(5):
        resident.hears()
        clock.now += DAY
    (alert,) = resident.zones.alerts(state="failed")
    assert (len(hook.requests), alert["deliveries"][0]["error"][:15]) == (4, "it answered 302")
    hook.answer(Reply())
    resident.zones.retry(alert["id"])
    assert [body["id"] for body in resident.hears()] == [alert["id"]]


@pytest.mark.parametrize(
    ("owner", "step", "arrivals"), [(store, "add_delivery", 1), (webhook, "send", 1), (store, "make_due", 2)]
)
def test_a_kill_at_any_step_loses_nothing(resident, monkeypatch, owner, step, arrivals):
    def kill(*_, **__):
        raise KeyboardInterrupt

    resident.publish(OAK)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, kill)
        resident.hears()
    heard = resident.hears()
    assert [body["id"] for body in heard] == [alert["id"] for alert in resident.zones.alerts()] * arrivals
    assert resident.states() == ["sent"]


def test_a_slow_or_dead_target_delays_no_other(resident, hook, stand_in, refusing_port, clock):
    slow = Hook(stand_in, "/slow")
    slow.answer(lambda _: stand_in.closing.wait(60) and Reply())
    resident.zones.targets.add({"name": "slow", "url": slow.url})
    resident.zones.targets.add({"name": "dead", "url": f"http://127.0.0.1:{refusing_port}/"})
    resident.zones.edit("home", {"targets": ["slow", "dead", "phone"]})
    with Workspace(resident.workspace.directory, clock) as workspace, Scheduler(workspace).running():
        resident.publish(OAK)
        eventually(lambda: hook.requests and slow.requests)
        resident.publish(LONGER)
        eventually(lambda: len(hook.requests) == 2)
        assert len(slow.requests) == 1
        assert "cannot be reached" in resident.zones.alerts()[1]["deliveries"][2]["error"]
        stand_in.closing.set()


def test_a_target_that_hangs_is_given_up_on(resident, hook, stand_in, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT", 0.2)
    hook.answer(lambda _: stand_in.closing.wait(60) and Reply())
    assert resident.zones.targets.test("phone") == "it did not answer in 0.2 seconds"


def test_a_backlog_comes_as_one_message_that_holds_it_all(resident, clock):
    def publish(days):
        for day in days:
            resident.publish(OAK.replace("March 4", f"April {day}"), str(day))

    resident.zones.targets.edit("phone", {"burst": 3})
    publish(range(1, 20, 4))
    (summary,) = resident.hears()
    assert (summary["title"], summary["message"].count("- Water")) == ("5 alerts", 5)
    assert {each["id"] for each in [summary, *summary["alerts"]]} == {
        a["id"] for a in resident.zones.alerts()
    }

    resident.zones.edit("home", {"area": circle(radius=2000)})
    heard = []
    for street in ("Elm", "Main", "Pine", "John F. Kennedy"):
        resident.publish(OAK.replace("Oak", street).replace("March 4", f"May {len(heard) * 5 + 1}"), street)
        heard.append(len(resident.hears()))
    assert heard == [1, 1, 0, 0]
    clock.now += outbox.BURST_WINDOW
    assert len(resident.hears()) == 2


def test_a_follow_up_never_overtakes_the_summary_that_holds_its_alert(resident, hook, clock):
    resident.zones.targets.edit("phone", {"burst": 2})
    hook.answer(Reply(status=500))
    for id, day in (("oak", "March 4"), ("b", "April 4"), ("c", "May 4")):
        resident.publish(OAK.replace("March 4", day), id)
    resident.hears()
    hook.answer(Reply())
    resident.publish(f"Cancelled: {OAK}")
    assert resident.hears() == []
    clock.now += MINUTE
    assert [(body["topic"], body["reason"]) for body in resident.hears()] == [
        ("summary", "new"),
        ("incident", "cancelled"),
    ]


def test_a_target_that_asks_for_a_pause_is_spared_its_whole_backlog(resident, hook, clock):
    hook.answer(Reply(status=429, headers={"Retry-After": 600}))
    resident.publish(OAK)
    resident.publish(OAK.replace("March 4", "April 9"), "later")
    assert [len(resident.hears()), len(resident.hears())] == [1, 0]
    hook.answer(Reply())
    clock.now += 600
    assert len(resident.hears()) == 2


@pytest.mark.parametrize("is_removed", [True, False])
def test_what_waits_is_dropped_when_its_zone_no_longer_wants_it(resident, clock, is_removed):
    resident.zones.edit("home", {"quiet_hours": "22-8"})
    resident.publish(OAK)
    assert resident.hears() == []
    if is_removed:
        resident.zones.remove("home")
    else:
        resident.zones.edit("home", {"targets": []})
    clock.now += HOUR
    assert (resident.hears(), resident.states()) == ([], ["superseded"])


def test_only_its_owner_can_read_the_file_of_secrets(resident):
    files = [resident.workspace.directory / f"state.sqlite{suffix}" for suffix in ("", "-wal", "-shm")]
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600] * 3


def test_one_message_that_is_always_refused_blocks_no_other(resident, hook, clock):
    hook.answer(lambda request: Reply(status=400 if "March 4" in request.body else 200))
    resident.publish(OAK)
    resident.publish(OAK.replace("March 4", "April 9"), "later")
    for _ in range(2):
        resident.hears()
        clock.now += HOUR
    assert resident.states() == ["pending", "sent"]


@pytest.mark.parametrize("secret", ["whsec_a2V5", "a2V5cw", "open sesame", "0123456789abcdef" * 2])
def test_a_standard_webhooks_library_verifies_the_signature(resident, hook, clock, secret):
    clock.now = now()  # the library refuses an old message
    resident.zones.targets.edit("phone", {"secret": secret})
    assert resident.zones.targets.test("phone") is None
    (request,) = hook.requests
    assert Webhook(secret).verify(request.body, dict(request.headers))["topic"] == "test"
    with pytest.raises(WebhookVerificationError):
        Webhook("b3RoZXI=").verify(request.body, dict(request.headers))


def test_a_plain_secret_is_also_a_key_as_it_stands(resident, hook, clock):
    resident.zones.targets.edit("phone", {"secret": "open sesame"})
    resident.zones.targets.test("phone")
    (request,) = hook.requests
    signed = f"{request.headers['Webhook-Id']}.{clock.now}.{request.body}".encode()
    signature = base64.b64encode(hmac.digest(b"open sesame", signed, "sha256")).decode()
    assert request.headers["Webhook-Signature"].split()[0] == f"v1,{signature}"


def test_a_target_is_as_healthy_as_the_last_attempt_to_reach_it(resident, hook):
    def error():
        return resident.zones.targets.row("phone")["last_error"]

    resident.publish(OAK)
    resident.hears()
    hook.answer(Reply(status=404))
    assert resident.zones.targets.test("phone") == error() == "it answered 404 Not Found"
    hook.answer(Reply())
    assert resident.zones.targets.test("phone") is error() is None
    assert resident.zones.targets.edit("phone", {"url": f"{hook.url}/other"})
    assert resident.zones.targets.row("phone")["last_tried_at"] is None


@pytest.mark.parametrize("street", ["Шипка" * 20, "Shipka" * 70], ids=["cyrillic", "latin"])
def test_a_body_beyond_the_services_limit_comes_in_parts(resident, stand_in, street):
    def ntfy(request):
        fits = len(request.body) <= 8192 and len(json.loads(request.body)["message"].encode()) < 4096
        return Reply("{}", 200 if fits else 413)

    hook = Hook(stand_in, "/")
    hook.answer(ntfy)
    url = f"{stand_in.url.replace('http', 'ntfy')}/home?mode=private"
    target = resident.zones.targets.edit("phone", {"url": url})
    places = tuple(AffectedPlace(label=f"{street} {n}") for n in range(8))
    subject = Subject(
        topic="incident", id="a", title="Вода", text=street[-1] * 1000, places=places, url="https://a.example"
    )
    apprise.send(target, Alert(id="a", created_at=0, subject=subject).message("", Wordings(Languages())), 0)
    assert street[-1] * 1000 in "".join(body["message"] for body in hook.bodies)
    assert len(hook.bodies) > 1 and hook.bodies[-1]["message"].endswith(subject.url)


@pytest.mark.parametrize(
    ("format", "shown"), [("text", "<b>Now</b>"), ("html", "&lt;b&gt;Now"), ("markdown", r"\<b\>Now\</b\>")]
)
def test_apprise_is_reached_and_outside_text_stays_text(resident, hook, format, shown):
    resident.zones.targets.edit("phone", {"url": f"{hook.url.replace('http', 'json')}?format={format}"})
    resident.publish(f"{OAK} {HOSTILE}")
    (heard,) = resident.hears()
    assert heard["title"].startswith("Water") and shown in heard["message"]
    assert not [each for each in ("@everyone", "<!channel", "\x1b", "\u202e") if each in heard["message"]]
    assert resident.states() == ["sent"]


def test_ntfy_gets_a_title_and_a_message(resident, stand_in):
    stand_in.routes["/"] = {}
    resident.zones.targets.edit("phone", {"url": f"{stand_in.url.replace('http', 'ntfy')}/home?mode=private"})
    resident.publish(OAK)
    resident.hears()
    (heard,) = (json.loads(request.body) for request in stand_in.requests)
    assert (heard["topic"], heard["title"][:5], OAK in heard["message"]) == ("home", "Water", True)


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_targets_address_is_never_shown_or_logged(resident, hook, caplog, scheme):
    caplog.set_level(logging.DEBUG)
    hook.answer(Reply("s3cret is wrong", 403))
    target = resident.zones.targets.edit(
        "phone", {"url": hook.url.replace("http://", f"{scheme}://me:s3cret@")}
    )
    resident.publish(OAK)
    resident.hears()
    (row,) = resident.zones.targets.rows()
    assert row["last_error"].startswith("it answered 403")
    assert "s3cret" not in f"{row}{target}{resident.zones.alerts()}{caplog.text}"


@pytest.mark.parametrize(
    "url",
    [
        "s3cret",
        "nosuch://s3cret",
        "https:///s3cret",
        "http://[s3cret",
        "http://a:b/s3cret",
        "json://a s3cret",
    ],
)
def test_an_address_that_leads_nowhere_is_refused(resident, url):
    with pytest.raises(InputError) as refusal:
        resident.zones.targets.add({"name": "other", "url": url})
    assert "s3cret" not in str(refusal.value)


def test_a_removed_target_leaves_its_zones(resident):
    resident.publish(OAK)
    resident.zones.detector.detect()
    resident.zones.targets.remove("phone")
    assert (resident.zones.get("home").targets, resident.hears()) == ((), [])


def test_a_url_becomes_a_target_only_if_its_zone_is_stored(resident, hook):
    def names():
        return [row["name"] for row in resident.zones.targets.rows()]

    urls = [hook.url, f"{hook.url}/{'long' * 50}"]
    with pytest.raises(InputError, match="already named"):
        resident.zone("home", targets=urls)
    with pytest.raises(InputError, match="length <= 100"):
        resident.zone("work", targets=[f"{hook.url}/{n}" for n in range(101)])
    assert names() == ["phone"]
    assert len(resident.zone("work", targets=urls).targets) == 2
    assert names() == ["phone", "webhook"]


def test_a_new_channel_needs_only_its_place_in_the_list(resident, monkeypatch):
    messages = []
    pager = SimpleNamespace(
        NAME="pager",
        accepts=lambda target: target.scheme == "pager",
        check=lambda target: "Pager",
        redact=lambda target: "pager://…",
        send=lambda target, message, now: messages.append(message),
    )
    monkeypatch.setattr(channels, "CHANNELS", (pager, *channels.CHANNELS))
    resident.zones.targets.edit("phone", {"url": "pager://1234"})
    for text in (OAK, f"Cancelled: {OAK}"):
        resident.publish(text)
        resident.hears()
    assert [(each.title[:5], each.is_good_news) for each in messages] == [("Water", False), ("Cance", True)]
    assert (resident.zones.targets.row("phone")["type"], resident.states()) == ("pager", ["sent"] * 2)
