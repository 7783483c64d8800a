"""The reading of days and hours, in any language that has a pack.

A text passes through these modules in order:

- `tokens` turns words and numbers into symbols: "9 to 11 am" is NUMBER TO NUMBER AM_PM.
- `grammar` rewrites them into whole days, clocks, lengths and repeats: CLOCK TO CLOCK.
- `statements` groups those, and says which are starts, ends or former times.
- `schedules` gives the days their dates, and joins the statements that belong together.
- `periods` turns each schedule into instants in the city's zone.
- `rescheduler` moves, extends or ends those periods when a notice is updated.
"""
