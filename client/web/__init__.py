"""The dashboard and the HTTP API: a client of the socket, in a process of its own."""
