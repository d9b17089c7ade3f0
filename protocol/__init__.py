"""What both ends of the socket share."""

VERSION = "0.1.0"
