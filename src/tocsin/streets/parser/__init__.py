"""The street parser, which finds the places that a text names.

`reader.find_places` is the entry point. It reads the tokens of a `text.Text` from left to right, and tries
these at each position: `identifiers` (stops, parcels, coordinates), `mentions` (a single name), `lists`
(crossings, areas, addresses) and `extents` ("between A and B").
"""
