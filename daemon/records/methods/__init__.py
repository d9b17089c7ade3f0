"""The handlers of the methods in `protocol.methods.records`."""
