"""The DuckDB store. Each module holds the SQL of one subject, and its functions take a `Transaction`."""
