"""Importing files: each conversation becomes a new session, extends the one it grew from, or adds nothing."""
