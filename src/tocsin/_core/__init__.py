"""Plumbing that every part uses: HTTP, retries, SQLite, the clock, file storage and the model client."""
