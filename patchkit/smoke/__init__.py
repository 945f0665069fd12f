"""Tests of built binaries."""
