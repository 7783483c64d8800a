"""One self-hosted map of what is happening, where, and whether it is unusual."""

from typing import TYPE_CHECKING, Any

from tocsin.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.api import Tocsin

__all__ = ["Tocsin", "TocsinError"]


def __getattr__(name: str) -> Any:
    # On demand, so that `tocsin --help` does not wait for Polars and DuckDB.
    if name == "Tocsin":
        from tocsin.api import Tocsin

        return Tocsin
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
