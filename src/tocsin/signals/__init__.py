"""World signals: one record shape for every source, scored on H3 cells.

Start with `record` and `batch`, which every source produces, and then `store.ingest`, which stores a batch.
"""
