"""Frameworks' session stores on sessiond. Each module needs the extra of its name."""
