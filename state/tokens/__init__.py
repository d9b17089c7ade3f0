"""Counting tokens: our own estimate, and the usage that providers report."""
