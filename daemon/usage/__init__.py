"""Reporting usage and cost."""
