"""The functions of the public API: one file for each command."""
