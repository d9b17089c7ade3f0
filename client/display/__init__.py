"""Stored text as people and models are shown it."""
