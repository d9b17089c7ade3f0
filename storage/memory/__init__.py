"""The index of memory's items, and agents' notes."""
