"""The three-way merge behind `bump` and `refresh --into`.

`base` is what a patch was cut from, `ours` is the base with the patch, and `theirs` is upstream's new version.

Base-to-ours is cut into hunks. Each goes down the attempts of `cascade.py`, cheapest first, and an attempt returns the
hunk's placements or declines. Within one alignment of base and theirs, `lines.py` is a second cascade.

Finding a place is apart from checking it. `scopes.py` checks the definition around a place, `blocks.py` and
`displaced.py` the hunks of a file together, and `clashes.py` and `callers.py` what merges as text but cannot compile.
`git merge-file` is the second opinion: where it conflicts nothing is `carried`, and where only it succeeds its result
is taken if it passes the same checks. `counts.py` runs across files.

To merge one more kind of change, add an attempt; to refuse one more, add a check. Definitions and line diffs are worked
out only near a hunk, as whole files would cost more than all the rest.
"""
