"""The trash, purging, and deleting by age or by disk budget."""
