"""Memory across sessions."""
