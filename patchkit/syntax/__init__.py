"""Reads source text, knowing nothing of ggml or of patches."""
