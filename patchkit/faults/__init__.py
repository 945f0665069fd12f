"""The kinds of fault that break a HIP build."""
