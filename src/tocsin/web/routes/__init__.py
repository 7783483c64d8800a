"""The HTTP routes. The work behind them is in `tocsin.app`."""
