"""Diffs: reading, placing and writing them.

A hunk goes to its line when the `index` line names the file. Otherwise `search.py` finds its matches, `scope.py` ranks
them against the hunk's heading, and `lookalikes.py` and `deletions.py` may refuse the best one.
"""
