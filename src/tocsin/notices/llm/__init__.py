"""The reader that asks a language model. An answer counts only where the notice's text confirms it."""
