"""Summarizers outside the daemon: a command, or an OpenAI-compatible endpoint."""
