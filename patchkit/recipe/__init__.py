"""Recipes: their model and their strict reader."""
