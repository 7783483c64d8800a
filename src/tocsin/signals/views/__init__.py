"""Records and scores as listings and the map show them. A view reads only the time that it shows."""
