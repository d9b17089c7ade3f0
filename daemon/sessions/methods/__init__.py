"""The handlers of the methods in `protocol.methods.sessions` and `bindings`."""
