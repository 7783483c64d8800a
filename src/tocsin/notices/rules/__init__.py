"""The built-in notice reader, which works from a language pack and the city's own names.

`builtin.BuiltinReader` is the entry point. A text passes through these modules in order:

- `layout` tidies it and finds its sentences, and `parts` cuts a document into separate disruptions.
- `scan` finds its places, its statements of time and the phrases of the pack (`words`).
- `roles` and `analysis` decide which of those places and times are the disruption's own.
- `relevance` gives its categories, and decides whether residents need it.
- `extraction` pairs the places with the times.
- `update_finder` looks for cancellations and other changes, with `clauses`, `subjects` and `update`.
- `amendments` applies those changes, and `rescheduler` works out the new periods.
"""
