"""Intake turns a file of notices, in any format, into the documents that the pipeline reads.

`files` is the entry. It asks `formats` for a file's rows, and makes a document of each.

To add an input format, such as a city's feed, write a module with a function that takes a `rows.File` and
returns a `rows.Row` for each notice, as `json_rows.read` does. Then list it in `formats.FORMATS`. Ids, dates,
geometry checks and size limits apply to it as to the others.

`FORMATS` serves the files that are added or pasted. A watched list does not pass through it:
`files.read_watched` gives each of its items to `json_rows.rows`.
"""
