"""The user's own tables: any file with a time and a position.

`files` finds the table, `columns` its fields, and `rows` and `places` read its cells. `keys` then matches the
rows to those that are stored.
"""

from functools import partial

from tocsin.signals.source import Source
from tocsin.signals.sources.user import files
from tocsin.signals.sources.user.rows import NAME

SOURCE = Source(name=NAME, title="Tables", read=partial(files.read, files.Description()), revises=True)
