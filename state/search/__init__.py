"""Terms, ranking and snippets."""
