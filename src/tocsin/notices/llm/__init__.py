"""Reading notices with a language model, whose answers count only where the notice bears them out."""

from tocsin.notices.llm.reader import ModelReader, Verdict, is_same_event, summarise

__all__ = ["ModelReader", "Verdict", "is_same_event", "summarise"]
