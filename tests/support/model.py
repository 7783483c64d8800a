"""A language model's stand-in, which speaks the OpenAI protocol and answers from a script.

    server = ModelServer(stand_in)
    server.script("categorise", {"categories": ["water"]})
    server.script("extract", UNAVAILABLE, facts(section("Oak Street", "1st Avenue", "3rd Avenue")))
    model = server.model()      # its waits go to server.sleeps; server.toml configures a data directory
    server.asked("extract")     # the texts that it was sent

The steps are split, categorise, extract, summarise, same_event and embed. A step gives its answers in turn,
and the last one from then on. An answer is what the model says (a string as it is, anything else as JSON;
for embed a vector), a whole Reply, or a function of the text sent that gives either. Unscripted, a notice is
one relevant part about water that names no place, and texts embed by their words.
"""

import json
import re
import zlib

from tests.support.standin import Reply
from tocsin._core.llm import Model
from tocsin.config import ModelOptions

_STEPS = {"categories": "categorise", "facts": "extract", "summary": "summarise", "comparison": "same_event"}


def completion(content, finish_reason="stop", **message):
    said = {"role": "assistant", "content": content} | message
    return Reply({"choices": [{"index": 0, "message": said, "finish_reason": finish_reason}]})


def failure(status, message="Something went wrong."):
    return Reply({"error": {"code": status, "message": message}}, status)


UNAVAILABLE = failure(503, "The model is overloaded.")
RATE_LIMITED = failure(429, "The quota is exhausted.")
INVALID_JSON = completion('Certainly! {"parts": [')
CUT_OFF = completion('{"places": [{"kind": "str', "length")
REFUSAL = completion(None, refusal="I cannot help with that.")


def part(*sentences, relevant=True, **fields):
    """Sentences count from 1. A lone part gets them all."""
    return {"sentences": sentences, "is_informative": relevant, "is_relevant": relevant} | fields


def parts(*listed):
    return {"parts": listed}


def when(words, start, end="", repeats_on=()):
    """`start` and `end` are "2026-03-03 09:00", or a bare date."""
    (first_day, _, start_time), (last_day, _, end_time) = start.partition(" "), end.partition(" ")
    days = {"first_day": first_day, "last_day": last_day, "repeats_on": repeats_on}
    return {"words": words, "start_time": start_time, "end_time": end_time} | days


def place(kind, name="", number="", limits=(), times=()):
    """A limit is a cross street's name, or all its fields."""
    limits = [{"kind": "street", "name": limit} if isinstance(limit, str) else limit for limit in limits]
    return {"kind": kind, "name": name, "number": number, "limits": limits, "times": times}


def section(street, *limits, times=()):
    return place("section", street, limits=limits, times=times)


def facts(*places, times=(), **fields):
    return {"times": times, "places": places} | fields


def by_words(text):
    vector = [0.0] * 64
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vector


class ModelServer:
    def __init__(self, stand_in):
        self.url = f"{stand_in.url}/v1"
        self.toml = f'[model]\nurl = "{self.url}"\nname = "stand-in"\n'
        self.sleeps = []
        self.is_reasoning = False  # then it refuses two parameters, as OpenAI's reasoning models do
        self.calls = []  # (step, text), retries included
        self._scripts = {
            "split": [parts(part())],
            "categorise": [{"categories": ["water"]}],
            "extract": [facts()],
            "summarise": [{"summary": "Works are planned."}],
            "same_event": [{"reasoning": "They differ.", "is_same": False}],
            "embed": [by_words],
        }
        stand_in.routes |= {"/v1/chat/completions": self._chat, "/v1/embeddings": self._embeddings}

    def model(self, **options):
        return Model(ModelOptions(**{"url": self.url, "name": "stand-in"} | options), self.sleeps.append)

    def script(self, step, *answers):
        self._scripts[step] = list(answers)

    def asked(self, step):
        return [text for called, text in self.calls if called == step]

    def _chat(self, request):
        body = json.loads(request.body)
        if self.is_reasoning and "max_tokens" in body:
            return failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if self.is_reasoning and body.get("temperature", 1) != 1:
            return failure(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        schema = body["response_format"]["json_schema"]["name"]
        answer = self._answer(_STEPS.get(schema, schema), body["messages"][-1]["content"])
        if isinstance(answer, Reply):
            return answer
        return completion(answer if isinstance(answer, str) else json.dumps(answer))

    def _embeddings(self, request):
        answer = self._answer("embed", json.loads(request.body)["input"])
        return answer if isinstance(answer, Reply) else {"data": [{"index": 0, "embedding": answer}]}

    def _answer(self, step, text):
        self.calls.append((step, text))
        script = self._scripts[step]
        answer = script.pop(0) if len(script) > 1 else script[0]
        return answer(text) if callable(answer) else answer
