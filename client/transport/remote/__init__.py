"""Reaching a daemon on another machine, through the HTTP API of its `sessions web`."""
