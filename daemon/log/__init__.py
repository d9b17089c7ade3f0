"""What features share on top of the log store: the change feed, and system logs as tables."""
