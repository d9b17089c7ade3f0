"""Coding agents' transcripts. Each agent's reader is one module, listed in `transcripts.READERS`."""
