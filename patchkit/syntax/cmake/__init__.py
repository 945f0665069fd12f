"""Reads CMake files without running CMake: far enough to learn what a back end compiles."""
