"""The rules of search: words, terms, ranking and snippets."""
