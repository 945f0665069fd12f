"""Packs a finished build for other machines."""
