"""Setting up chatter: trying posts against the vocabulary, and logging in to Telegram."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from tocsin.errors import ConfigError
from tocsin.signals.chatter import matcher
from tocsin.signals.sources.telegram import login


def explain_posts(directory: Path, posts: Iterable[str]) -> pl.DataFrame:
    """Return the place and the topic of each post under a data directory's vocabulary. Nothing is stored."""
    rows = []
    for number, (place, topic) in enumerate(map(matcher.load(directory).match, posts), 1):
        where = (place.name, place.country, place.precision) if place else (None, None, None)
        rows.append((number, *where, topic, bool(place and topic)))
    texts = dict.fromkeys(("place", "country_iso", "precision", "topic"), pl.String)
    return pl.DataFrame(rows, {"line": pl.Int64, **texts, "counted": pl.Boolean}, orient="row")


def log_in_to_telegram(directory: Path, api_id: int, api_hash: str | None, ask: login.Ask) -> Path:
    """Log in, asking the user for whatever is needed, and return the path of the saved login."""
    if not find_spec("telethon"):
        raise ConfigError(login.INSTALL)
    from tocsin.signals.sources.telegram import client

    session = client.sign_in(api_id, api_hash or ask("API hash", True), ask)
    return login.save(directory, login.Login(api_id, session))
