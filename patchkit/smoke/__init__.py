"""Tests of built binaries: the checks common to every ggml project, then the suites that fit this one."""
