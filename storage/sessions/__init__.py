"""The catalog of sessions, and sessions.json."""
