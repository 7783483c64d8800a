"""Wiring: the one layer that knows all the parts."""
