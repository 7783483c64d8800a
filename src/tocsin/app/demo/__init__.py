"""The synthetic data of `tocsin demo`."""

FIRST_TOWN = "exampleton"  # the pages link to it, without importing the rest of the demo
