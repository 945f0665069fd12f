"""Turns one kernel's LLVM IR for an AMD GPU into IR for x86-64. It works on the text, so it needs no LLVM library."""
