"""The monitor, which watches outside documents, logs their changes and matches them to a catalog.

A run makes a `scan` of each `source`. The scan gets a `listing` from `git` or from the `crawler`,
lets `changes` decide what is new, and writes the result to the `store`.
"""
