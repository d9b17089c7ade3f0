"""When to compact, where to cut, and the built-in summary."""
