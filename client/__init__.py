"""Everything that talks to the socket."""
