"""The three-way merge behind `bump` and `refresh --into`."""
