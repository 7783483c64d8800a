"""The client of a language model behind an OpenAI-compatible endpoint: Gemini, Ollama or llama.cpp."""

import os
import re
import textwrap
import threading
import time
from functools import partial
from statistics import fmean
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from tocsin._core.retry import Pacer, Sleep, retry
from tocsin.config import ModelOptions
from tocsin.documents import JSON_ERRORS
from tocsin.errors import FeedError, ModelError, StatusError

KEY_VARIABLE = "TOCSIN_MODEL_KEY"
EMBEDDING_KEY_VARIABLE = "TOCSIN_EMBEDDING_KEY"
RETRY_DELAYS = (1, 2, 4)  # seconds
EMBEDDING_GAP = 0.2  # seconds
EMBEDDING_INPUT = 4000  # characters that fit the usual 2,048 tokens, in Cyrillic too

_ABOUT_THE_KEY = re.compile(r"api.?key|authorization", re.IGNORECASE)
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)

Schema = dict[str, Any]
T = TypeVar("T")


class Model:
    """A chat and embedding model. Every failure is a ModelError, and threads may share an instance."""

    def __init__(self, options: ModelOptions, sleep: Sleep = time.sleep) -> None:
        self.name = options.name
        self._options, self._pacer = options, Pacer(sleep=sleep)
        endpoint = partial(_Endpoint, timeout=options.timeout, sleep=sleep)
        self._chat = self._embeddings = endpoint(options.url, KEY_VARIABLE)
        if options.embedding_url not in ("", options.url):  # another service is never shown this one's key
            self._embeddings = endpoint(options.embedding_url, EMBEDDING_KEY_VARIABLE)
        self._parameters = {"temperature": 0, "max_tokens": options.max_tokens}
        self._embedding_lock = threading.Lock()

    @classmethod
    def configured(cls, options: ModelOptions, sleep: Sleep = time.sleep) -> Self | None:
        """Return the model that the options describe, or None if they name no URL."""
        return cls(options, sleep) if options.url else None

    def ask(self, instructions: str, material: str, answer: type[T], schema: Schema | None = None) -> T:
        """Ask a question and decode the reply as `answer`, which is a Struct.

        Text from outside belongs in `material`, never in `instructions`. `schema` may narrow `answer`.
        """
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
            cure = "raise [model] max_tokens or the server's context size"
            raise ModelError(f"the model's answer was cut off; {cure}", "cut_off")
        content = (choice.message.content or "").strip()
        return _decode(fenced[1] if (fenced := _CODE_FENCE.fullmatch(content)) else content, answer)

    def embed(self, text: str) -> list[float] | None:
        """Return the mean vector of the text's pieces, or None if it is blank or embeddings are off."""
        if not self._options.embedding_name:
            return None
        pieces = textwrap.wrap(text, EMBEDDING_INPUT)
        vectors, weights = [self._embed(piece) for piece in pieces], [len(piece) for piece in pieces]
        if len(vectors) < 2:
            return vectors[0] if vectors else None
        return [fmean(values, weights) for values in zip(*vectors, strict=False)]

    def _complete(self, request: dict[str, Any]) -> bytes:
        """Post a chat request. If the server rejects a parameter, adapt it for all later requests."""
        while True:
            parameters = self._parameters
            try:
                return self._chat.post("chat/completions", request | parameters)
            except ModelError as error:
                adapted = _adapt_parameters(parameters, str(error))
                if error.fault != "rejected" or adapted == parameters:
                    raise
                self._parameters = adapted

    def _embed(self, text: str) -> list[float]:
        name, dimensions = self._options.embedding_name, self._options.embedding_dimensions
        request = {"model": name, "input": text} | ({"dimensions": dimensions} if dimensions else {})
        with self._embedding_lock:
            self._pacer.wait("embeddings", EMBEDDING_GAP)
            try:
                return _decode(self._embeddings.post("embeddings", request), _Vectors).data[0].embedding
            finally:
                self._pacer.finish("embeddings")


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


def schema_of(struct: type) -> Schema:
    """Return the plain JSON Schema that all servers take: no references or defaults, every key required."""
    (root,), definitions = msgspec.json.schema_components([struct], ref_template="{name}")

    def plain(node: Schema) -> Schema:
        node = definitions[node["$ref"]] if "$ref" in node else node
        if "properties" in node:
            fields = {name: plain(field) for name, field in node["properties"].items()}
            closed = {"required": [*fields], "additionalProperties": False}
            return {"type": "object", "properties": fields, **closed}
        kept = {key: node[key] for key in ("type", "enum", "minItems", "maxItems") if key in node}
        return {"type": "string"} | kept | ({"items": plain(node["items"])} if "items" in node else {})

    return plain(root)


class _Endpoint:
    """One base URL with its key. It retries transient failures, and raises each other as a ModelError."""

    def __init__(self, url: str, key_variable: str, timeout: float, sleep: Sleep) -> None:
        from tocsin._core.http import Http  # slow to import, and most installations have no model

        self._url, self._host = url.rstrip("/"), urlsplit(url).hostname
        self._variable, self._key = key_variable, os.environ.get(key_variable, "").strip()
        self._http, self._timeout, self._sleep = Http(), timeout, sleep

    def post(self, path: str, request: object) -> bytes:
        # The HTTP library would quote a header that it cannot send.
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{self._variable} holds characters that no key has; set it again", "wrong_key")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        url = f"{self._url}/{path}"
        post = partial(self._http.post_json, url, request, headers=headers, timeout=self._timeout)
        try:
            return retry(post, RETRY_DELAYS, when=_is_transient, sleep=self._sleep)
        except StatusError as error:
            raise self._as_model_error(error) from None
        except FeedError as error:
            cure = "check the server, and [model] url and timeout"
            raise ModelError(f"{error}; {cure}", "unavailable") from None

    def _as_model_error(self, error: StatusError) -> ModelError:
        message = _server_message(error.body)
        # Gemini answers 400 to a missing or wrong key.
        if error.status in (401, 403) or (error.status == 400 and _ABOUT_THE_KEY.search(message)):
            if self._key:
                return ModelError(f"{self._host} refuses the key; check {self._variable}", "wrong_key")
            return ModelError(f"{self._host} needs a key; set {self._variable}", "missing_key")
        if error.status == 429:
            cause = f"{self._host} limits the rate of requests"
            return ModelError(f"{cause}; wait, or raise the quota", "rate_limit")
        message = message.replace(self._key, "[key]") if self._key else message
        cause = f"{error} ({message[:200]})" if message else str(error)
        if error.status >= 500 and error.status != 501:
            return ModelError(f"{cause}; try again later", "unavailable")
        return ModelError(f"{cause}; check the addresses and names under [model]", "rejected")


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, StatusError) and error.status in (429, 500, 503)


def _server_message(body: bytes) -> str:
    """Return the server's own words, from `error.message` or `error`, which Gemini wraps in a list."""
    try:
        said = msgspec.json.decode(body)
    except JSON_ERRORS:
        return ""
    match said[0] if isinstance(said, list) and said else said:
        case {"error": {"message": str(words)}} | {"error": str(words)}:
            return " ".join("".join(c if c.isprintable() else " " for c in words).split())
    return ""


def _adapt_parameters(parameters: dict[str, int], message: str) -> dict[str, int]:
    """Adapt to OpenAI's reasoning models, which take no temperature and rename `max_tokens`."""
    names = {"max_tokens": "max_completion_tokens"} if "max_completion_tokens" in message else {}
    refused = {"temperature"} if "temperature" in message else set()
    return {names.get(name, name): value for name, value in parameters.items() if name not in refused}


def _decode(content: bytes | str, struct: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=struct)
    except JSON_ERRORS:
        cure = "if that lasts, choose another under [model]"
        raise ModelError(f"the model's answer is not the JSON asked for; {cure}") from None
