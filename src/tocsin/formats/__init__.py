"""File formats: tables, HTML and PDF as rows or text, and frames as CSV, JSON lines, GeoJSON or Parquet."""
