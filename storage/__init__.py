"""Bytes on disk: logs, archives, the index, the cache and other programs' formats."""
