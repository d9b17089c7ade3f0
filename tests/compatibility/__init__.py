"""What releases have promised: the stores that they wrote, and their public surface."""
