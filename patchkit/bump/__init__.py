"""Carries patches from one tree to another."""
