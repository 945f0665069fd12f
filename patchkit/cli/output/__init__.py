"""Renders progress and reports for terminals, CI systems and files."""
