"""Fetching sources into the cache."""
