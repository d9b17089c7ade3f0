"""Keeping derived indexes up with the logs."""
