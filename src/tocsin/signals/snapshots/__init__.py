"""The store as Parquet files: exports and published versions. Start with `layout`, which describes them."""
