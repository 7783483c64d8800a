"""Outside geocoders, which a city may ask for the places that its own data lacks."""
