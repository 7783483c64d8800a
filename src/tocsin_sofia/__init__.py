"""Sofia's utilities, cadastre and schools.

This plugin is shipped in Tocsin's wheel, and uses only what docs/plugins.md offers to any other plugin.
"""
