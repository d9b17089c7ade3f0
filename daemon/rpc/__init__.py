"""The socket: connections, JSON-RPC, and what a handler is."""
