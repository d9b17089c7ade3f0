"""The lines of a log: messages and events."""
