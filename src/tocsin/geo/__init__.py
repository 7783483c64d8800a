"""The bundled world geography in WGS84. Start with `countries` for codes and `areas` for outlines."""
