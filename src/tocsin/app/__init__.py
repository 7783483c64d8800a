"""The use cases, one module each. The commands, the routes and the Python API all call these."""
