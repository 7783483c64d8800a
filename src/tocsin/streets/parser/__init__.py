"""From text to places: tokens, then names, then the connecting words between them."""
