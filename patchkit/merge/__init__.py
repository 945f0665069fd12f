"""The three-way merge behind `bump` and `refresh --into`.

`base` is what a patch was cut from, `ours` is the base with the patch, and `theirs` is upstream's new version.
"""
