"""Importers build a city from map data. `city.add_city` is the entry.

`osm`, `overpass` and `geojson` each give features with OpenStreetMap's tags, and `builder` sorts them.
"""
