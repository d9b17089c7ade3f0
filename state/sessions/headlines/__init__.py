"""A session's headlines: the title and the one-line summary by which a list tells it from the others."""
