"""The socket's methods and their parameters, in a module for each feature."""
