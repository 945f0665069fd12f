"""Configuring and compiling a patched tree."""
