"""A session's footprint: the files that it changed, the commits that it made and the branches that it was on."""
