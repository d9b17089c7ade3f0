"""Checking, repairing, measuring and migrating a whole store."""
