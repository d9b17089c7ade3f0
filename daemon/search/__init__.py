"""Search across sessions, and recall within one."""
