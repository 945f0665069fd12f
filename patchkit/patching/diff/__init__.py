"""Diffs: reading, placing and writing them."""
