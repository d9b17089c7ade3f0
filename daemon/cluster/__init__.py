"""What a daemon does only where several hosts share a store: keeping in touch, and following what the others do."""
