"""Arguments and rendering: the only code that prints or exits. The library is imported on use, for a quick start."""
