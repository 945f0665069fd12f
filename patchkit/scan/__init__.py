"""Finds what will break under HIP, with no compiler, and writes the cures."""
