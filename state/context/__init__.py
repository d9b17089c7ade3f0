"""What a model sees, within a budget."""
