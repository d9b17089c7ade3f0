"""What the derived indexes share."""
