"""The server. Start reading at `server.py`, which runs it, and `app.py`, which puts it together."""
