"""Everything in one process, for a first look and for local work. Nothing here is kept."""
