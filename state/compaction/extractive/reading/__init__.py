"""Gathering what a summary may draw on, in one pass over the log. `notes` holds it all."""
