"""The scan of a whole tree: waivers, a baseline to compare with, and `--fix`."""
