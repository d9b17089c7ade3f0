"""What the methods return, in a module for each feature. It needs only the standard library."""
