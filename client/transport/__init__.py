"""Reaching the daemon: connecting to it, starting it and stopping it."""
