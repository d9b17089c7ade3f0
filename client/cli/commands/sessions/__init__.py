"""Commands that write, list, show and change sessions."""
