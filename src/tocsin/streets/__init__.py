"""A city's streets, and the geocoder that finds places in text and puts them on the map.

`city.City` is the entry. `parser` turns text into `places`, `resolver` turns places into shapes with the
street `graph`, and `providers` ask outside services for the rest. `importers` build a city, and `store` keeps
it.
"""
