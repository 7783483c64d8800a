"""The public, read-only API over published snapshots. It keeps no state, so many copies can run."""
