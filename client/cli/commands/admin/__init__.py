"""Commands that run and look after the daemon and its store."""
