"""Moving a whole registry: into a file, out of one, and out of another registry."""
