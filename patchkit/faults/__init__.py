"""The kinds of fault that break a HIP build: how each is found, worded and cured."""
