"""The built-in sources of world signals, one module or package each. `registry` lists them."""
