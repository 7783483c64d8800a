import json
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

import pytest
from msgspec import Struct

from tests.support.model import (
    CUT_OFF,
    INVALID_JSON,
    RATE_LIMITED,
    REFUSAL,
    UNAVAILABLE,
    ModelServer,
    completion,
    failure,
)
from tests.support.standin import Reply, StandIn
from tocsin import config
from tocsin._core import llm
from tocsin._core.llm import EMBEDDING_GAP, EMBEDDING_INPUT, EMBEDDING_KEY_VARIABLE, KEY_VARIABLE, Model
from tocsin._core.retry import Pacer
from tocsin.errors import ConfigError, ModelError

SECRET = "sk-0123456789"


class Leaf(Struct):
    colour: Literal["green", "red"] = "green"


class Tree(Struct):
    """A docstring, which is not for the model."""

    title: str
    leaves: list[Leaf] = []


@pytest.fixture
def server(stand_in, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    monkeypatch.delenv(EMBEDDING_KEY_VARIABLE, raising=False)
    server = ModelServer(stand_in)
    server.script("tree", {"title": "oak", "leaves": [{"colour": "red"}]})
    return server


def ask(model):
    return model.ask("Name the tree.", "An oak.", Tree)


def failure_of(model):
    with pytest.raises(ModelError) as caught:
        ask(model)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    return caught.value


def test_there_is_a_model_only_where_one_is_configured(server, tmp_path):
    assert Model.configured(config.load(tmp_path).model) is None
    (tmp_path / "tocsin.toml").write_text(server.toml)
    assert Model.configured(config.load(tmp_path).model).name == "stand-in"


@pytest.mark.parametrize(
    "line", ["key = 'x'", "url = 'localhost:11434'", "url = 'http://me:x@host/v1'", "url = 'http://h/?key=x'"]
)
def test_the_file_takes_neither_a_key_nor_a_bad_address(tmp_path, line):
    (tmp_path / "tocsin.toml").write_text(f"[model]\n{line}")
    with pytest.raises(ConfigError, match=line.split()[0]):
        config.load(tmp_path)


def test_a_question_carries_a_plain_schema_and_its_answer_is_decoded(server, stand_in):
    assert ask(server.model(url=f"{server.url}/")) == Tree("oak", [Leaf("red")])
    (request,) = stand_in.requests
    body = json.loads(request.body)
    assert request.headers["Authorization"] == f"Bearer {SECRET}"
    assert body["messages"] == [
        {"role": "system", "content": "Name the tree."},
        {"role": "user", "content": "An oak."},
    ]
    leaf = {"colour": {"type": "string", "enum": ["green", "red"]}}
    closed = {"type": "object", "additionalProperties": False}
    leaves = {"type": "array", "items": closed | {"properties": leaf, "required": ["colour"]}}
    assert body["response_format"]["json_schema"]["schema"] == closed | {
        "properties": {"title": {"type": "string"}, "leaves": leaves},
        "required": ["title", "leaves"],
    }


def test_a_model_that_refuses_the_usual_parameters_is_asked_in_its_own_way(server, stand_in):
    server.is_reasoning = True
    model = server.model()
    assert [ask(model).title, ask(model).title] == ["oak", "oak"]
    body = json.loads(stand_in.requests[-1].body)
    assert (body["max_completion_tokens"], len(stand_in.requests), server.sleeps) == (8192, 4, [])


def test_an_answer_in_a_code_fence_is_read(server):
    server.script("tree", '```json\n{"title": "elm"}\n```\n')
    assert ask(server.model()) == Tree("elm")


def test_passing_failures_are_retried_after_1_2_and_4_seconds(server):
    server.script("tree", RATE_LIMITED, failure(500), UNAVAILABLE, {"title": "ash"})
    assert ask(server.model()) == Tree("ash")
    assert server.sleeps == [1, 2, 4]


@pytest.mark.parametrize(
    ("reply", "fault", "words", "calls"),
    [
        (UNAVAILABLE, "unavailable", "503 Service Unavailable (The model is overloaded.)", 4),
        (RATE_LIMITED, "rate_limit", "limits the rate", 4),
        (Reply("<h1>Bad gateway</h1>", 502), "unavailable", "502", 1),
        (failure(401, f"Incorrect key {SECRET}"), "wrong_key", KEY_VARIABLE, 1),
        (Reply([{"error": {"message": "API key not valid."}}], 400), "wrong_key", KEY_VARIABLE, 1),
        (Reply({"error": f"no such\nmodel for {SECRET}"}, 404), "rejected", "no such model for [key]", 1),
        (failure(400, "exceeds the context size"), "rejected", "exceeds the context size", 1),
        (failure(400, "max_tokens is too large"), "rejected", "too large", 1),
        (failure(400, "temperature is a mystery"), "rejected", "a mystery", 2),
        (REFUSAL, "refusal", "declined", 1),
        (Reply({"choices": [{"finish_reason": "content_filter: OTHER"}]}), "refusal", "declined", 1),
        (CUT_OFF, "cut_off", "max_tokens", 1),
        (INVALID_JSON, "unreadable", "not the JSON", 1),
        (completion(None), "unreadable", "not the JSON", 1),
        ({"title": 5}, "unreadable", "not the JSON", 1),
        (Reply({"choices": []}), "unreadable", "not the JSON", 1),
        (Reply(b"\xff<html>"), "unreadable", "not the JSON", 1),
    ],
)
def test_each_failure_is_reported_as_what_it_is(server, reply, fault, words, calls):
    server.script("tree", reply)
    error = failure_of(server.model())
    assert (error.fault, len(server.calls)) == (fault, calls)
    assert words in str(error)


def test_no_key_is_needed_until_the_server_wants_one(server, stand_in, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    server.script("tree", {"title": "fir"}, failure(401))
    assert ask(server.model()) == Tree("fir")
    assert "Authorization" not in stand_in.requests[0].headers
    assert failure_of(server.model()).fault == "missing_key"


@pytest.mark.parametrize("key", [f"{SECRET}\nmore", f"“{SECRET}”"])
def test_a_mangled_key_is_neither_sent_nor_shown(server, monkeypatch, key):
    monkeypatch.setenv(KEY_VARIABLE, key)
    assert (failure_of(server.model()).fault, server.calls) == ("wrong_key", [])


def test_a_server_that_hangs_is_given_up(server, stand_in):
    server.script("tree", lambda _: stand_in.closing.wait())
    assert "did not answer in time" in str(failure_of(server.model(timeout=0.05)))


def test_embeddings_have_defaults_and_can_be_switched_off(server, stand_in):
    server.script("embed", [0.5, 1])
    assert server.model().embed("No water") == [0.5, 1]
    assert server.model().embed(" \n") is None
    assert server.model(embedding_name="").embed("No water") is None
    (request,) = stand_in.requests
    assert json.loads(request.body) == {
        "model": "gemini-embedding-001",
        "input": "No water",
        "dimensions": 768,
    }


def test_embeddings_from_elsewhere_do_not_get_the_key(server):
    elsewhere = StandIn()
    try:
        assert server.model(embedding_url=ModelServer(elsewhere).url, embedding_dimensions=0).embed(
            "No water"
        )
    finally:
        elsewhere.close()
    (request,) = elsewhere.requests
    assert "Authorization" not in request.headers
    assert "dimensions" not in json.loads(request.body)


def test_embeddings_take_turns_with_a_gap(server, monkeypatch):
    monkeypatch.setattr(llm, "Pacer", partial(Pacer, lambda: sum(server.sleeps)))
    alone = threading.Lock()

    def answer(_):
        if not alone.acquire(blocking=False):
            return failure(409)
        threading.Event().wait(0.01)
        alone.release()
        return [1.0]

    server.script("embed", answer)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(server.model().embed, "abcd")) == [[1.0]] * 4
    assert server.sleeps == pytest.approx([EMBEDDING_GAP] * 3)


def test_a_long_text_is_embedded_whole(server):
    server.script("embed", [1, 0], [0, 1])
    text = f"{'a' * (EMBEDDING_INPUT * 3 // 4)} {'b' * (EMBEDDING_INPUT // 4)}"
    assert server.model().embed(text) == [0.75, 0.25]
    assert " ".join(server.asked("embed")) == text


@pytest.mark.parametrize("reply", [UNAVAILABLE, [], ["x"], Reply({"data": []})])
def test_a_failed_embedding_raises(server, reply):
    server.script("embed", reply)
    with pytest.raises(ModelError):
        server.model().embed("No water")
