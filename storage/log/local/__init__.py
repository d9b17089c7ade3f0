"""What the two local backends, files and SQLite, share: the log store on top of their blocking calls."""
