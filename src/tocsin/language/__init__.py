"""Language packs: everything that Tocsin knows about a language, in one TOML file for each.

`Languages` loads the packs. The street parser, the notice reader and the alerts each compile their own tables
of a `Pack`. docs/how-to/add-a-language.md says how to write one.
"""

from tocsin.language.loader import Languages
from tocsin.language.pack import AlertWording, Pack

__all__ = ["AlertWording", "Languages", "Pack"]
