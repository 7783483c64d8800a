"""Tables as people save them. `detection` finds those in a file, and `values` and `dates` read the cells."""
