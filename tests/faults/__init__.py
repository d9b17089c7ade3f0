"""Real faults under a real daemon. `make test-faults` runs them all; docs/durability.md says what they show."""
