"""The command line: each command parses its options, calls `tocsin.app` and shows the result."""
