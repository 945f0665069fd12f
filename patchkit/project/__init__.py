"""A user's project: the recipe at work, its jobs, its files and its work folder."""
