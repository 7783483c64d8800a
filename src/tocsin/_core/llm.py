"""The client of a language model behind an OpenAI-compatible endpoint: Gemini, Ollama, llama.cpp."""

import os
import re
import textwrap
import threading
import time
from collections.abc import Callable
from statistics import fmean
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from tocsin.config import ModelOptions
from tocsin.documents import JSON_ERRORS
from tocsin.errors import FeedError, ModelError, StatusError

# JOINED: One address of a model's service: its key, the retries, and each fault in plain words.


RETRIES = 3

_PASSING = (429, 500, 503)
_ABOUT_THE_KEY = re.compile(r"api.?key|authorization", re.IGNORECASE)


class Endpoint:
    def __init__(self, url: str, variable: str, timeout: float, sleep: Callable[[float], None]) -> None:
        import tenacity

        from tocsin._core.http import Http

        self._url, self._host = url.rstrip("/"), urlsplit(url).hostname
        self._variable, self._key = variable, os.environ.get(variable, "").strip()
        self._http, self._timeout = Http(), timeout
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, StatusError) and e.status in _PASSING),
            stop=tenacity.stop_after_attempt(1 + RETRIES),
            wait=tenacity.wait_exponential(),
            sleep=sleep,
            reraise=True,
        )

    def post(self, path: str, request: object) -> bytes:
        # The HTTP library would quote a header that it cannot send.
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{self._variable} holds characters that no key has; set it again", "wrong_key")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            return self._retrying(
                self._http.post_json, f"{self._url}/{path}", request, headers=headers, timeout=self._timeout
            )
        except StatusError as error:
            raise self._explained(error) from None
        except FeedError as error:
            raise ModelError(
                f"{error}; check the server, and [model] url and timeout", "unavailable"
            ) from None

    def _explained(self, error: StatusError) -> ModelError:
        complaint = _complaint(error.body)
        # Gemini answers 400 to a missing or wrong key.
        if error.status in (401, 403) or (error.status == 400 and _ABOUT_THE_KEY.search(complaint)):
            if self._key:
                return ModelError(f"{self._host} refuses the key; check {self._variable}", "wrong_key")
            return ModelError(f"{self._host} needs a key; set {self._variable}", "missing_key")
        if error.status == 429:
            return ModelError(
                f"{self._host} limits the rate of requests; wait, or raise the quota", "rate_limit"
            )
        complaint = complaint.replace(self._key, "[key]") if self._key else complaint
        cause = f"{error} ({complaint[:200]})" if complaint else str(error)
        if error.status >= 500 and error.status != 501:
            return ModelError(f"{cause}; try again later", "unavailable")
        return ModelError(f"{cause}; check the addresses and names under [model]", "rejected")


def _complaint(body: bytes) -> str:
    """The server's own words. They stand in `error.message` or `error`, which Gemini wraps in a list."""
    try:
        said = msgspec.json.decode(body)
    except JSON_ERRORS:
        return ""
    match said[0] if isinstance(said, list) and said else said:
        case {"error": {"message": str(words)}} | {"error": str(words)}:
            return " ".join("".join(c if c.isprintable() else " " for c in words).split())
    return ""


# JOINED: The form that an answer must have.


Schema = dict[str, Any]


def schema_of(struct: type) -> Schema:
    """The plain JSON Schema that all servers take: no references, no defaults, every key required."""
    (root,), definitions = msgspec.json.schema_components([struct], ref_template="{name}")

    def plain(node: Schema) -> Schema:
        node = definitions[node["$ref"]] if "$ref" in node else node
        if "properties" in node:
            fields = {name: plain(field) for name, field in node["properties"].items()}
            return {
                "type": "object",
                "properties": fields,
                "required": [*fields],
                "additionalProperties": False,
            }
        kept = {"type": "string"} | {
            key: node[key] for key in ("type", "enum", "minItems", "maxItems") if key in node
        }
        return kept | ({"items": plain(node["items"])} if "items" in node else {})

    return plain(root)


__all__ = ["KEY_VARIABLE", "Model", "Schema", "schema_of"]

KEY_VARIABLE = "TOCSIN_MODEL_KEY"
EMBEDDING_KEY_VARIABLE = "TOCSIN_EMBEDDING_KEY"
EMBEDDING_GAP = 0.2  # seconds
EMBEDDING_INPUT = 4000  # characters that fit the usual 2,048 tokens, in Cyrillic too

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)

T = TypeVar("T")


class _Message(Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]


class _Vector(Struct):
    embedding: Annotated[list[float], Meta(min_length=1)]


class _Vectors(Struct):
    data: Annotated[list[_Vector], Meta(min_length=1)]


class Model:
    """Every failure is a ModelError. Threads may share one."""

    def __init__(self, options: ModelOptions, sleep: Callable[[float], None] = time.sleep) -> None:
        self.name = options.name
        self._options, self._sleep = options, sleep
        self._chat = self._embeddings = Endpoint(options.url, KEY_VARIABLE, options.timeout, sleep)
        if options.embedding_url not in ("", options.url):  # another service is never shown this one's key
            self._embeddings = Endpoint(options.embedding_url, EMBEDDING_KEY_VARIABLE, options.timeout, sleep)
        self._tuning = {"temperature": 0, "max_tokens": options.max_tokens}
        self._embedding_turn = threading.Lock()
        self._next_embedding = 0.0

    @classmethod
    def configured(cls, options: ModelOptions, sleep: Callable[[float], None] = time.sleep) -> Self | None:
        return cls(options, sleep) if options.url else None

    def ask(self, instructions: str, material: str, answer: type[T], schema: Schema | None = None) -> T:
        """Outside text belongs in `material`. `answer` is a Struct, whose own schema `schema` may narrow."""
        named = {"name": answer.__name__.lower(), "strict": True, "schema": schema or schema_of(answer)}
        request = {
            "model": self.name,
            "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": material}],
            "response_format": {"type": "json_schema", "json_schema": named},
        }
        choice = _decode(self._complete(request), _Completion).choices[0]
        ending = choice.finish_reason or ""
        if choice.message.refusal or ending.startswith("content_filter"):
            raise ModelError("the model declined to answer; try another under [model]", "refusal")
        if ending == "length":
            raise ModelError(
                "the model's answer was cut off; raise [model] max_tokens or the server's context size",
                "cut_off",
            )
        content = (choice.message.content or "").strip()
        return _decode(fenced[1] if (fenced := _FENCE.fullmatch(content)) else content, answer)

    def embed(self, text: str) -> list[float] | None:
        """None for blank text, and when embeddings are off. A long text gets the mean of its pieces."""
        if not self._options.embedding_name:
            return None
        pieces = textwrap.wrap(text, EMBEDDING_INPUT)
        vectors, weights = [self._embed(piece) for piece in pieces], [len(piece) for piece in pieces]
        if len(vectors) < 2:
            return vectors[0] if vectors else None
        return [fmean(values, weights) for values in zip(*vectors, strict=False)]

    def _complete(self, request: dict[str, Any]) -> bytes:
        """What a refusal teaches about the parameters is kept for later questions."""
        while True:
            tuning = self._tuning
            try:
                return self._chat.post("chat/completions", request | tuning)
            except ModelError as error:
                if error.fault != "rejected" or (retuned := _retuned(tuning, str(error))) == tuning:
                    raise
                self._tuning = retuned

    def _embed(self, text: str) -> list[float]:
        name, dimensions = self._options.embedding_name, self._options.embedding_dimensions
        request = {"model": name, "input": text} | ({"dimensions": dimensions} if dimensions else {})
        with self._embedding_turn:
            if (wait := self._next_embedding - time.monotonic()) > 0:
                self._sleep(wait)
            try:
                return _decode(self._embeddings.post("embeddings", request), _Vectors).data[0].embedding
            finally:
                self._next_embedding = time.monotonic() + EMBEDDING_GAP


def _retuned(tuning: dict[str, int], complaint: str) -> dict[str, int]:
    """OpenAI's reasoning models take no temperature, and a name for the limit that not all servers know."""
    names = {"max_tokens": "max_completion_tokens"} if "max_completion_tokens" in complaint else {}
    refused = {"temperature"} if "temperature" in complaint else set()
    return {names.get(name, name): value for name, value in tuning.items() if name not in refused}


def _decode(content: bytes | str, struct: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=struct)
    except JSON_ERRORS:
        raise ModelError(
            "the model's answer is not the JSON asked for; if that lasts, choose another under [model]",
            "unreadable",
        ) from None
