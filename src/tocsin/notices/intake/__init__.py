"""Intake turns a file of notices, in any format, into the documents that the pipeline reads.

`files.read` is the entry. It asks `formats` for the file's rows, and makes a document of each. To add an
input format, such as a city's feed, write a module that yields a `rows.Row` for each notice, as `json_rows`
does, and list it in `formats.FORMATS`. Ids, dates, geometry checks and size limits then apply to it as to the
others.
"""
