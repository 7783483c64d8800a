"""From words to periods: tokens, then days and clocks, then schedules, then instants."""
