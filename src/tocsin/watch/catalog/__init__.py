"""Catalogs of named things, and the matching of a document to the entry that it describes.

The `loader` reads a catalog. The `lexicon` turns names and titles into terms and finds entries by them,
and the `matcher` weighs the evidence for each.
"""
