"""ggml's operations, tried on a GPU by a program of our own. The back end's claims are its test plan."""
