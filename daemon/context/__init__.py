"""Building what a model sees."""
