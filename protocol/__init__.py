"""What both ends of the socket share."""

# A client has a daemon with a lower one replaced. CONTRIBUTING.md says when to raise it.
VERSION = "0.2.0"
