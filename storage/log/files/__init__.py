"""The default backend: a file for each log."""
