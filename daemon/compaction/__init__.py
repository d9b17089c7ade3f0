"""Running compactions, and writing their summaries."""
