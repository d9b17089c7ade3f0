"""The stores that releases wrote, which must always open."""
