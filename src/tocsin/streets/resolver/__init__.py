"""The resolver turns the places that a text names into shapes. `resolver.Resolver` is the entry."""
