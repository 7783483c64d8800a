"""The pipeline turns documents into placed notices that belong to incidents.

`runner.Pipeline` is the entry. `versions` decides whether a document is new or a revision, `steps` lists the
steps of a notice (`text_steps`, then `map_steps`), `follow_ups` applies later news to earlier notices, and
`links` puts notices in incidents.
"""
