"""What the steps work with."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from tocsin._core.llm import Model
from tocsin.config import NoticeOptions
from tocsin.errors import ModelError
from tocsin.notices.notice import Notice
from tocsin.notices.reader import Context, Reader
from tocsin.streets.city import City
from tocsin.streets.geometry import Plane
from tocsin.streets.providers.fallbacks import Fallbacks

BUILT_IN = "built-in"
# After so many failures in a row, a run stops asking, lest every notice wait out the same retries.
FAILURES_BORNE = 3

T = TypeVar("T")


class Adviser:
    """The model, if there is one, for the length of a run."""

    def __init__(self, model: Model | None, *, is_put_off: bool = False) -> None:
        self.name = model.name if model else BUILT_IN
        self.is_present = model is not None
        self._model = model
        self.is_put_off = is_put_off
        self._failures: dict[str, list[ModelError]] = {}

    def ask(self, purpose: str, question: Callable[[Model], T]) -> T:
        """Raises ModelError. Each purpose fails apart, since a server may offer one and not another."""
        assert self._model
        if self.is_put_off:
            raise PutOffError("the model has not been asked yet", "unavailable")
        failures = self._failures.setdefault(purpose, [])
        if len(failures) >= FAILURES_BORNE:
            raise failures[-1].with_traceback(None)
        try:
            answer = question(self._model)
        except ModelError as error:
            failures.append(error)
            raise
        failures.clear()
        return answer


class PutOffError(ModelError):
    """Somebody is waiting for the result, so the model will have its turn later."""


@dataclass(frozen=True)
class Tools:
    city: City
    options: NoticeOptions
    built_in: Reader
    adviser: Adviser
    fallbacks: Fallbacks | None = None
    lenders: Callable[[Notice], Iterable[Notice]] = field(default=lambda notice: ())

    @property
    def plane(self) -> Plane:
        return Plane(self.city.bounds)

    def context(self, notice: Notice, published: datetime | None = None) -> Context:
        return Context(self.city, published or notice.published, notice.source, self.options.minimum_date)

    def read(self, notice: Notice, step: Callable[[Reader], T]) -> T:
        """By the model. If that fails, the notice waits for it and the built-in reader stands in."""
        if self.adviser.is_present and not notice.is_waiting:
            from tocsin.notices.llm.reader import ModelReader

            try:
                return self.adviser.ask("reading", lambda model: step(ModelReader(model)))
            except ModelError as error:
                notice.is_waiting, notice.reader = True, BUILT_IN
                if not isinstance(error, PutOffError):
                    notice.complain("error", f"The built-in reading stands in: {error}")
        return step(self.built_in)
