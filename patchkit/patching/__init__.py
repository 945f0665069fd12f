"""Diffs and rules: reading, placing and writing them."""
