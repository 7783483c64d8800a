"""JOINED: say what this package holds."""
