"""Each side sends from a process of its own, so that its CPU time is its alone."""
