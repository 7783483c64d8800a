"""The pipeline turns documents into placed notices that belong to incidents.

`runner.Pipeline` is the entry. `versions` decides whether a document is new or a revision, `steps` reads and
places a notice, `follow_ups` applies later news to earlier notices, and `links` puts notices in incidents.
"""
