"""The built-in notice reader, which works from a language pack and the city's own names.

`builtin.BuiltinReader` is the entry point. A text passes through these modules in order:

- `layout` tidies it and finds its sentences, and `parts` cuts a document into separate disruptions.
- `scan` finds its places, its statements of time and the phrases of the pack (`words`).
- `roles` decides which of those places and times are the disruption's own, and `analysis` pairs them.
- `relevance` gives its categories, and decides whether residents need it.
- `update_finder` looks for cancellations and other changes, with `clauses` and `update`.
- `amendments` applies those changes.
"""
