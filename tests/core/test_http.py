import gzip
import socket

import pytest

from tests.support.standin import Reply
from tocsin._core.http import Http, is_public
from tocsin.errors import FeedError, MissingError, RateLimitError, RefusedError


@pytest.fixture
def http():
    with Http() as client:
        yield client


@pytest.mark.parametrize(
    ("status", "error"), [(404, MissingError), (401, RefusedError), (429, RateLimitError), (500, FeedError)]
)
def test_an_error_names_the_host_and_not_the_url(http, stand_in, status, error):
    stand_in.routes["/secret"] = Reply(status=status)
    with pytest.raises(error, match=f"127.0.0.1 answered {status}") as caught:
        http.get(f"{stand_in.url}/secret?key=secret")
    assert "secret" not in str(caught.value)


def test_parameters_join_those_of_the_url(http, stand_in):
    stand_in.routes["/"] = lambda request: request.query
    assert http.get(f"{stand_in.url}/?a=1", params={"b": "x&y"}) == b'{"a": "1", "b": "x&y"}'


def test_the_size_limit_counts_inflated_bytes(http, stand_in):
    stand_in.routes["/"] = Reply(gzip.compress(bytes(2000)), headers={"Content-Encoding": "gzip"})
    assert len(http.get(stand_in.url, limit=2000)) == 2000
    with pytest.raises(FeedError, match="limit"):
        http.get(stand_in.url, limit=1999)


def test_a_hang_ends_at_the_timeout(http, stand_in):
    stand_in.routes["/"] = lambda _: stand_in.closing.wait()
    with pytest.raises(FeedError, match="did not answer in time"):
        http.get(stand_in.url, timeout=0.1)


def test_a_redirect_is_followed_on_the_same_host_and_not_to_another_private_one(http, stand_in):
    def to(location):
        return Reply(status=302, headers={"Location": location})

    alias = stand_in.url.replace("127.0.0.1", "localhost")
    stand_in.routes |= {"/end": "here", "/near": to("/end"), "/far": to(f"{alias}/end"), "/loop": to("/loop")}
    assert http.get(f"{stand_in.url}/near") == b"here"
    with pytest.raises(FeedError, match="private address"):
        http.get(f"{stand_in.url}/far")
    with pytest.raises(FeedError, match="too many"):
        http.get(f"{stand_in.url}/loop")


@pytest.fixture
def dns(monkeypatch):
    """Invented names, each with its answers in turn. The last answer repeats."""
    answers, look_up = {}, socket.getaddrinfo

    def getaddrinfo(host, *args, **kwargs):
        turns = answers.get(host, [[host]])
        addresses = turns.pop(0) if len(turns) > 1 else turns[0]
        return [found for address in addresses for found in look_up(address, *args, **kwargs)]

    def connect_on_loopback(self, address, connect=socket.socket.connect):
        assert address[0].startswith("127."), "a test connects to nothing but its stand-in"
        connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket.socket, "connect", connect_on_loopback)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    return answers


PUBLIC = "93.184.216.34"  # only ever an answer of the invented DNS


def test_a_redirect_to_a_name_that_turns_private_after_its_check_is_not_followed(dns, http, stand_in):
    dns["rebound.test"] = [[PUBLIC], ["127.0.0.1"]]
    elsewhere = stand_in.url.replace("127.0.0.1", "rebound.test")
    stand_in.routes |= {"/": Reply(status=302, headers={"Location": f"{elsewhere}/in"}), "/in": "private"}
    with pytest.raises(FeedError, match="was public and now has a private address"):
        http.get(stand_in.url)
    assert [request.path for request in stand_in.requests] == ["/"]


@pytest.mark.parametrize(
    ("spelt", "looked_up"), [("Link.test", "link.test"), ("büro.test", "xn--bro-hoa.test")]
)
def test_a_link_that_was_checked_is_not_fetched_from_a_private_address(dns, http, stand_in, spelt, looked_up):
    dns[looked_up] = [[PUBLIC], ["127.0.0.1", PUBLIC]]
    assert is_public(spelt)
    with pytest.raises(FeedError, match="was public"):
        http.get(stand_in.url.replace("127.0.0.1", spelt))
    assert not stand_in.requests


def test_a_name_that_the_operator_gave_may_be_private_and_is_sent_as_the_host(dns, http, stand_in):
    dns["intranet.test"] = [["127.0.0.1"]]
    stand_in.routes["/"] = lambda request: request.headers["Host"]
    assert http.get(stand_in.url.replace("127.0.0.1", "intranet.test")).startswith(b"intranet.test:")
