"""A session's state, and the rules that change it."""
