"""The `sessions` command."""
