"""The stages in order, and the functions of the public API."""
