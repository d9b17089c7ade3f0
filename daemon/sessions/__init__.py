"""Reading and changing sessions, and moving them on by their timers."""
