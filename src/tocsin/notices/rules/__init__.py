"""Readers turn a notice in prose into parts, categories, places and times."""
